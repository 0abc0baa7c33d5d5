"""The companions that a toolchain's built-in suites need, from matrix/pins."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from kernelgate import schema
from kernelgate.toolchains import Toolchain

FOLDER = Path(__file__).parents[1] / "matrix" / "pins"


@dataclass(frozen=True)
class Companion:
    name: str
    #: The newest releases that the toolchain's version allows are installed.
    requirements: tuple[str, ...]
    #: Installed without dependencies and off the import path, so it can ignore its own pins.
    aside: bool = False


def companions_of(toolchain: Toolchain) -> tuple[Companion, ...]:
    path = FOLDER / f"{toolchain.name}.toml"
    entries = tomllib.loads(path.read_text("utf-8-sig"))["companion"] if path.exists() else []
    return tuple(schema.load(Companion, entry, strict=True) for entry in entries)
