"""Reads the facts of each kernel out of the cubins in any file, with no tool of CUDA's."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelgate.case.hooks import Unreadable
from kernelgate.records.model import KernelFacts
from kernelgate.toolchains.cubin import instructions
from kernelgate.toolchains.cubin.digest import CubinDigests, host_digest, with_launch
from kernelgate.toolchains.cubin.elf import SIZED, Elf, attributes
from kernelgate.toolchains.cubin.symbols import cpp_name

# A 64-bit ELF header whose machine is EM_CUDA.
_START = re.compile(rb"\x7fELF\x02\x01.{12}\xbe\x00", re.DOTALL)
# Attributes of `.nv.info`, which nvdisasm prints under these names after `EIATTR_`.
_FRAME_SIZE, _MIN_STACK_SIZE, _REGCOUNT, _ANNOTATIONS = 0x11, 0x12, 0x2F, 0x55
_UNBOUNDED = 0xFFFFFFFF  # The stack of a kernel that recurses.
_SPILL = 1  # The kind of an annotation.
#: From sm_90 a kernel's section of shared memory starts with this much for the system.
_RESERVED = 1024


def read_kernels(data: bytes) -> list[KernelFacts]:
    """The facts of all kernels, named by their symbols, in no order. Raises Unreadable.

    Each digest is of the machine code alone, until `with_launch` adds the host's part.
    """
    try:
        return [each for found in _START.finditer(data) for each in _kernels(data, found.start())]
    except (struct.error, LookupError, ValueError, TypeError):
        raise Unreadable("its cubin is damaged, or of an unknown layout") from None


def read_library(path: Path) -> list[KernelFacts]:
    """The kernels of a file that nvcc built, under their names in C++."""
    data = path.read_bytes()
    if b".nv_fatbin" in data and not _START.search(data):
        raise Unreadable("the library holds only PTX, or compressed cubins")
    found = sorted(read_kernels(data), key=lambda code: code.name)
    host = host_digest(data) if found else None
    return [with_launch(replace(code, name=cpp_name(code.name)), host) for code in found]


def _kernels(data: bytes, start: int) -> Iterator[KernelFacts]:
    cubin = Elf(data, start)
    new_abi = cubin.abi >= 8  # CUDA 13's ABI, which always marks its spills.
    arch = (cubin.flags >> 8 if new_abi else cubin.flags) & 0xFF
    common = [each[1:] for each in attributes(cubin.section(".nv.info").data) if each[0] == SIZED]
    symbols = cubin.symbols()
    digests = CubinDigests(cubin, symbols)
    for number, symbol in enumerate(symbols):
        name = symbol.name
        text = cubin.section(f".text.{name}")
        if not (symbol.is_kernel and text.size):  # With no text, it is defined in another cubin.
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
        spills = _spills(cubin.section(f".nv.info.{name}").data)
        shared = cubin.section(f".nv.shared.{name}").size
        facts = KernelFacts(
            name,
            registers=own[_REGCOUNT],
            digest=digests.of(name),
            local=local,
            spills=spills if spills or (local and new_abi) else None,
            shared=max(0, shared - _RESERVED) if arch >= 90 else shared,
        )
        yield instructions.with_counts(facts, text.data)


def _spills(info: bytes) -> int:
    """Count the spill annotations. Each is a kind, then the offset of an instruction."""
    notes = (value for form, key, value in attributes(info) if (form, key) == (SIZED, _ANNOTATIONS))
    return sum(memoryview(value).cast("I")[::2].tolist().count(_SPILL) for value in notes)
