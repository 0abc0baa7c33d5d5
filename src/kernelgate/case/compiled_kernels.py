"""Remembers, between processes, the kernels that this env has compiled and exported.

A library's own disk cache may hold what the other side, or some older version, compiled.
"""

import functools
import hashlib
import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kernelgate.machine.manifest import read_manifest
from kernelgate.records.model import KernelFacts
from kernelgate.records.schema import dump, load


def remember(digests: Iterable[str]) -> None:
    if folder := _env_folder():
        for digest in digests:
            (folder / digest).touch()


def remembers(digests: Iterable[str]) -> bool:
    """Outside our envs nothing is known of other compilers, and every kernel is trusted."""
    folder = _env_folder()
    return not folder or all((folder / each).exists() for each in digests)


def remember_file(content: bytes, facts: Iterable[KernelFacts]) -> None:
    """Keep the facts of an exported file by its content, since libraries move such files."""
    with suppress(OSError):  # The export itself has succeeded.
        (entry := _entry(content)).parent.mkdir(parents=True, exist_ok=True)
        entry.write_text(json.dumps([dump(each) for each in facts]))


def facts_of_file(content: bytes) -> list[KernelFacts]:
    """Empty if the file was not seen at its export, or its entry was not written to the end."""
    with suppress(OSError, ValueError):
        return [load(KernelFacts, each) for each in json.loads(_entry(content).read_text())]
    return []


def _entry(content: bytes) -> Path:
    folder = _env_folder() or Path.home() / ".cache/kernelgate/exported-kernels"
    return folder / f"{hashlib.sha256(content).hexdigest()}.json"


@functools.cache
def _env_folder() -> Path | None:
    """Holds an empty file for each kernel that this env has compiled. None outside our envs."""
    if not read_manifest(Path(sys.prefix)):
        return None
    (folder := Path(sys.prefix, "compiled-kernels")).mkdir(exist_ok=True)
    return folder
