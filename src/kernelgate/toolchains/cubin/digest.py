"""Digests all that a kernel's launch depends on, so that equal digests mean an equal launch.

Whatever is not known to be irrelevant counts: a needless difference only costs a run on the GPU.
"""

import hashlib
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from kernelgate.records.model import KernelFacts
from kernelgate.toolchains.cubin.elf import SIZED, Elf, Section, Symbol, attributes

#: Tables of names, notes on the tools, debug information, and the form of the code that the
#: machine code was made from. Global data counts through the relocations that lead to it.
_IGNORED = re.compile(
    r"\.(shstrtab|strtab|symtab|nv\.callgraph|nv\.prototype|nv\.global|nv\.global\.init)$"
    r"|(\.rela?)?\.(note\.|debug_|nv_debug|nv\.merc\.|nv\.capmerc\.)"
)
#: A section of one function: its kind, and the function's name.
_OF_FUNCTION = re.compile(r"((?:\.rela?)?\.(?:text|nv\.(?:info|shared|local|constant\d+)))\.(.+)")
#: The folders of a source file, as a failed `assert` would print them.
_FOLDERS = re.compile(rb"\A/[ -~]*/(?=[\w.-]+\.(?:h|hpp|cuh|cu|inl|py)\0\Z)")
_RELOCATIONS = {4: "<QIIq", 9: "<QII"}  # By the section's type: with addends, and without.
_ALLOCATED, _NOTE = 2, 7  # A flag of a section, and a type.
_HOST_MACHINES = (b"\x3e\0", b"\xb7\0")  # x86-64 and AArch64.
# Attributes, which nvdisasm prints under these names after `EIATTR_`.
_PARAM_CBANK, _EXTERNS, _CUDA_API_VERSION = 0x0A, 0x0F, 0x37
#: FRAME_SIZE, MIN_STACK_SIZE, MAX_STACK_SIZE and REGCOUNT start with the number of a symbol.
_ABOUT_A_FUNCTION = (0x11, 0x12, 0x23, 0x2F)


def digest_of(*parts: object) -> str:
    """32 hex digits of SHA-256. Each part is bytes, or has the same `repr` in every process."""
    found = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        found.update(len(data).to_bytes(8, "little") + data)
    return found.hexdigest()[:32]


def with_launch(facts: KernelFacts, launch: object) -> KernelFacts:
    """Add to the digest of a kernel's machine code the way in which the host launches it."""
    return replace(facts, digest=digest_of(facts.digest, launch)) if facts.digest else facts


def host_digest(data: bytes) -> str:
    """Of all that is loaded from a library or a program; of the whole of any other file."""
    if not (data.startswith(b"\x7fELF\x02\x01") and data[18:20] in _HOST_MACHINES):
        return digest_of(data)
    loaded = (s for s in Elf(data).sections if s.flags & _ALLOCATED and s.type != _NOTE)
    return digest_of(*(digest_of(each.size, each.data) for each in loaded))


class CubinDigests:
    """A kernel depends on its own sections, and on every section that belongs to no kernel."""

    def __init__(self, cubin: Elf, symbols: list[Symbol]) -> None:
        self._cubin, self._symbols = cubin, symbols
        self._kernels = {each.name for each in symbols if each.is_kernel}
        self._contents = [digest_of(each.size, each.data) for each in cubin.sections]
        #: The symbols that relocations have named so far, each with its place in that order.
        self._seen: dict[int, int] = {}
        #: The numbers of the sections, by the name of their kernel or by None.
        self._sections: dict[str | None, list[int]] = defaultdict(list)
        self._attributes: dict[str | None, list[str]] = defaultdict(list)
        for number, section in enumerate(cubin.sections):
            if section.name == ".nv.info":
                self._share_out(section)
            elif section.name and not _IGNORED.match(section.name):
                self._sections[self._owner(section)].append(number)
        self._common = self._digest(None)
        self._seen_in_common = self._seen

    def of(self, kernel: str) -> str:
        self._seen = dict(self._seen_in_common)
        # From CUDA 13's ABI, the top byte of the flags is the number of a section.
        target = self._cubin.flags & 0xFFFFFF if self._cubin.abi >= 8 else self._cubin.flags
        return digest_of(self._cubin.abi, target, self._common, self._digest(kernel))

    def _owner(self, section: Section) -> str | None:
        named = _OF_FUNCTION.fullmatch(section.name)
        return named[2] if named and named[2] in self._kernels else None

    def _share_out(self, section: Section) -> None:
        for form, key, value in attributes(section.data):
            owner, about = None, None
            if form == SIZED and key in _ABOUT_A_FUNCTION:
                symbol = self._symbols[int.from_bytes(value[:4], "little")]
                owner = self._owner(self._cubin.sections[symbol.section])
                about, value = self._describe(symbol), value[4:]
            self._attributes[owner].append(digest_of(key, about, value))

    def _digest(self, owner: str | None) -> str:
        sections = (self._section(number) for number in self._sections[owner])
        return digest_of(sorted(filter(None, sections)), sorted(self._attributes[owner]))

    def _section(self, number: int) -> str | None:
        section = self._cubin.sections[number]
        kind = _kind(section)
        if layout := _RELOCATIONS.get(section.type):
            entries = sorted(struct.iter_unpack(layout, section.data))
            found = [(at, how, self._target(to), rest) for at, how, to, *rest in entries]
            return digest_of(kind, self._contents[section.info], found) if found else None
        if kind == ".nv.info":
            return digest_of(kind, *self._launch_attributes(section))
        # Older assemblers keep a function's barriers in the flags, and its registers in the info.
        header = (section.flags, section.info >> 24, section.alignment)
        return digest_of(kind, header, self._contents[number])

    def _launch_attributes(self, section: Section) -> Iterator[object]:
        for _, key, value in attributes(section.data):
            if key == _EXTERNS:
                yield key, sorted(self._symbols[at].name for at in memoryview(value).cast("I"))
            elif key != _CUDA_API_VERSION:
                yield key, value[4:] if key == _PARAM_CBANK else value

    def _target(self, number: int) -> tuple[int, str]:
        """The place tells apart two variables that start with the same value."""
        place = self._seen.setdefault(number, len(self._seen))
        return place, self._describe(self._symbols[number])

    def _describe(self, symbol: Symbol) -> str:
        """By its content. Only a symbol that the driver supplies is known by its name."""
        if not 0 < symbol.section < len(self._cubin.sections):
            return digest_of(symbol.name, symbol.value)
        section = self._cubin.sections[symbol.section]
        if section.name == ".nv.global" and symbol.size:
            return digest_of(section.name, symbol.size)
        if section.name == ".nv.global.init" and symbol.size:
            value = section.data[symbol.value : symbol.value + symbol.size]
            # Relocations inside this section go by offsets, so the symbol's offset then counts.
            relocated = any(self._cubin.section(r + section.name).size for r in (".rel", ".rela"))
            return digest_of(_FOLDERS.sub(b"", value), relocated and symbol.value)
        return digest_of(_kind(section), self._contents[symbol.section], symbol.value, symbol.size)


def _kind(section: Section) -> str:
    named = _OF_FUNCTION.fullmatch(section.name)
    return named[1] if named else section.name
