"""Tells whether a binary was built with the headers that this env pins.

A toolchain of headers is never imported. Instead its env makes every nvcc build that includes the
headers contain a marker, which names that env's exact pin.
"""

import hashlib
import json
import mmap
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kernelgate.records import Identity, schema

#: The macro that holds the marker.
MACRO = "KERNELGATE_MARKER"
#: Stands for the toolchain of C++ kernels that use no pinned headers.
NVCC = "nvcc"

_VARIABLE = "KERNELGATE_HEADERS"


@dataclass(frozen=True)
class PinnedHeaders:
    toolchain: str
    folder: str
    marker: str

    @classmethod
    def of(cls, pinned: Identity, folder: Path) -> Self:
        digest = hashlib.sha256(repr(pinned).encode()).hexdigest()[:16]
        return cls(pinned.name, str(folder), f"kernelgate_{digest}")

    def environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(schema.dump(self))}

    def built(self, file: Path) -> bool:
        """Whether the file has the marker. Files older than the env, like torch's, are skipped."""
        try:
            if not file.is_file() or file.stat().st_mtime < _env_created():
                return False
            with (
                file.open("rb") as opened,
                mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as data,
            ):
                return data[:4] == b"\x7fELF" and data.find(self.marker.encode()) >= 0
        except (OSError, ValueError):  # It is unreadable, empty, or no path at all.
            return False


def pinned_headers() -> PinnedHeaders | None:
    text = os.environ.get(_VARIABLE)
    return schema.load(PinnedHeaders, json.loads(text)) if text else None


def toolchain_among(include: Sequence[Path]) -> str:
    """The toolchain of a build that searches just these folders."""
    headers = pinned_headers()
    pinned = headers and Path(headers.folder).resolve() in map(Path.resolve, include)
    return headers.toolchain if headers and pinned else NVCC


def _env_created() -> float:
    return Path(sys.prefix, "pyvenv.cfg").stat().st_mtime
