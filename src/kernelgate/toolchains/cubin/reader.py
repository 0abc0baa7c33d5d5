"""Reads the facts of each kernel out of the cubins in any file, with no tool of CUDA's."""

import hashlib
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.case.hooks import Unreadable
from kernelgate.records.model import KernelFacts
from kernelgate.toolchains.cubin import instructions
from kernelgate.toolchains.cubin.symbols import cpp_name

# A 64-bit ELF header whose machine is EM_CUDA.
_START = re.compile(rb"\x7fELF\x02\x01.{12}\xbe\x00", re.DOTALL)
_ENTRY = 0x10  # In a symbol's `st_other`: a kernel, and not a device function.
# Attributes of `.nv.info`, which nvdisasm prints under these names after `EIATTR_`.
_FRAME_SIZE, _MIN_STACK_SIZE, _REGCOUNT, _ANNOTATIONS = 0x11, 0x12, 0x2F, 0x55
_SIZED = 4  # The format of an attribute whose value follows it.
_UNBOUNDED = 0xFFFFFFFF  # The stack of a kernel that recurses.
_SPILL = 1  # The kind of an annotation.
#: From sm_90 a kernel's section of shared memory starts with this much for the system.
_RESERVED = 1024


@dataclass(frozen=True)
class _Section:
    size: int
    data: bytes


_NOTHING = _Section(0, b"")


def read_kernels(data: bytes) -> list[KernelFacts]:
    """The facts of all kernels, named by their symbols, in no order. Raises Unreadable."""
    try:
        return [each for found in _START.finditer(data) for each in _kernels(data, found.start())]
    except (struct.error, LookupError, ValueError):
        raise Unreadable("its cubin is damaged, or of an unknown layout") from None


def read_library(path: Path) -> list[KernelFacts]:
    """The kernels of a file that nvcc built, under their names in C++."""
    data = path.read_bytes()
    if b".nv_fatbin" in data and not _START.search(data):
        raise Unreadable("the library holds only PTX, or compressed cubins")
    found = sorted(read_kernels(data), key=lambda code: code.name)
    return [replace(code, name=cpp_name(code.name)) for code in found]


def _kernels(data: bytes, start: int) -> Iterator[KernelFacts]:
    (flags,) = struct.unpack_from("<I", data, start + 48)
    new_abi = data[start + 8] >= 8  # CUDA 13's ABI, which always marks its spills.
    arch = (flags >> 8 if new_abi else flags) & 0xFF
    sections = _sections(data, start)
    common = list(_attributes(sections.get(".nv.info", _NOTHING).data))
    symbols = struct.iter_unpack("<IBBHQQ", sections[".symtab"].data)
    for number, (offset, kind, other, *_) in enumerate(symbols):
        if kind & 0xF != 2 or not other & _ENTRY:
            continue
        name = _string(sections[".strtab"].data, offset)
        if not (text := sections.get(f".text.{name}")):  # The kernel is defined in another cubin.
            continue
        if arch not in instructions.ARCHITECTURES:
            yield KernelFacts(name, unread=f"the instructions of sm_{arch} are not known")
            continue
        own = {
            key: int.from_bytes(value[4:8], "little")
            for key, value in common
            if value[:4] == number.to_bytes(4, "little")
        }
        stack = own.get(_MIN_STACK_SIZE, 0)
        local = max(own[_FRAME_SIZE], 0 if stack == _UNBOUNDED else stack)
        spills = _spills(sections.get(f".nv.info.{name}", _NOTHING).data)
        shared = sections.get(f".nv.shared.{name}", _NOTHING).size
        facts = KernelFacts(
            name,
            registers=own[_REGCOUNT],
            digest=hashlib.sha256(text.data).hexdigest()[:8],
            local=local,
            spills=spills if spills or (local and new_abi) else None,
            shared=max(0, shared - _RESERVED) if arch >= 90 else shared,
        )
        yield instructions.with_counts(facts, text.data)


def _sections(data: bytes, start: int) -> dict[str, _Section]:
    (table,) = struct.unpack_from("<Q", data, start + 40)
    step, count, names = struct.unpack_from("<HHH", data, start + 58)
    found = []
    for number in range(count):
        header = struct.unpack_from("<IIQQQQ", data, start + table + number * step)
        name, *_, offset, size = header
        found.append((name, _Section(size, data[start + offset : start + offset + size])))
    return {_string(found[names][1].data, name): section for name, section in found}


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.index(0, offset)].decode(errors="replace")


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset < len(data):
        form, key, size = struct.unpack_from("<BBH", data, offset)
        offset += 4
        if form == _SIZED:
            yield key, data[offset : offset + size]
            offset += size


def _spills(info: bytes) -> int:
    """Count the spill annotations. Each is a kind, then the offset of an instruction."""
    notes = (value for key, value in _attributes(info) if key == _ANNOTATIONS)
    return sum(memoryview(value).cast("I")[::2].tolist().count(_SPILL) for value in notes)
