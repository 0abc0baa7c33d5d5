"""Parses the parts of a 64-bit ELF file: sections, symbols, and a cubin's attributes."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

#: The format of an attribute whose value follows it. Any other has its value in its header.
SIZED = 4

_NO_BITS = 8  # The type of a section that takes no room in the file.
_FUNCTION = 2
_ENTRY = 0x10  # In a symbol's `st_other`: a kernel, and not a device function.


class Section(NamedTuple):
    name: str
    type: int = 0
    flags: int = 0
    size: int = 0
    info: int = 0
    alignment: int = 0
    data: bytes = b""


class Symbol(NamedTuple):
    name: str
    kind: int
    other: int
    #: The number of its section, or 0 if it is defined elsewhere.
    section: int
    value: int
    size: int

    @property
    def is_kernel(self) -> bool:
        return self.kind == _FUNCTION and bool(self.other & _ENTRY)


class Elf:
    """The file that starts at `start` in `data`."""

    def __init__(self, data: bytes, start: int = 0) -> None:
        self.abi = data[start + 8]
        table, self.flags = struct.unpack_from("<QI", data, start + 40)
        step, count, names = struct.unpack_from("<HHH", data, start + 58)
        found = []
        for number in range(count):
            header = struct.unpack_from("<IIQ8xQQ4xIQ", data, start + table + number * step)
            name, kind, flags, offset, size, info, alignment = header
            content = b"" if kind == _NO_BITS else data[start + offset : start + offset + size]
            found.append((name, Section("", kind, flags, size, info, alignment, content)))
        strings = found[names][1].data
        self.sections = [each._replace(name=_string(strings, name)) for name, each in found]
        self._by_name = {each.name: each for each in self.sections}

    def section(self, name: str) -> Section:
        """An empty section if there is none of this name."""
        return self._by_name.get(name) or Section(name)

    def symbols(self) -> list[Symbol]:
        strings = self._by_name[".strtab"].data
        entries = struct.iter_unpack("<IBBHQQ", self._by_name[".symtab"].data)
        return [Symbol(_string(strings, name), kind & 0xF, *rest) for name, kind, *rest in entries]


def attributes(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The format, the key and the value of each attribute in an `.nv.info` section."""
    offset = 0
    while offset < len(data):
        form, key, size = struct.unpack_from("<BBH", data, offset)
        offset += 4
        if form == SIZED:
            yield form, key, data[offset : offset + size]
            offset += size
        else:
            yield form, key, data[offset - 2 : offset]


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.index(0, offset)].decode(errors="replace")
