"""Reads from a built library how each of its two compilers lays out the kernel's shared memory."""

import re
import struct

from kernelgate.testing import Library

# As at the end of rowwise.cu.
FIELDS = ("size", "mainloop offset", "epilogue offset", "pipelines offset")
TAG_STEP = 1_000_000
_LABEL = b"the host layout\0"


def host_layout(library: Library) -> dict[str, int]:
    binary = library.path.read_bytes()
    values = struct.unpack_from(f"{len(FIELDS)}q", binary, binary.index(_LABEL) + len(_LABEL))
    return dict(zip(FIELDS, values, strict=True))


def device_layout(library: Library) -> dict[str, int]:
    tagged = re.findall(r"\b777777(\d)(\d{6})\b", library.ptx)
    return dict(zip(FIELDS, (int(value) for _, value in sorted(tagged)), strict=True))
