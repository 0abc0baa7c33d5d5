"""Reads from matrix/pins which packages are installed beside each toolchain."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from kernelgate import PACKAGE
from kernelgate.records import schema
from kernelgate.toolchains import PLAIN, Toolchain

FOLDER = PACKAGE / "matrix" / "pins"


@dataclass(frozen=True)
class Companion:
    """A library that the built-in suites test. A user's own tests do not get it."""

    name: str
    #: The newest releases that the toolchain's version allows are installed.
    requirements: tuple[str, ...]
    #: Installed without dependencies and off the import path, so it can ignore its own pins.
    aside: bool = False


@dataclass(frozen=True)
class Pin:
    """Requirements without which some releases do not import, and which they do not declare."""

    #: A version specifier, such as `>=0.1.9,<0.1.11`.
    versions: str
    requirements: tuple[str, ...]


@dataclass(frozen=True)
class _File:
    companion: tuple[Companion, ...] = ()
    pin: tuple[Pin, ...] = ()


def companions_of(toolchain: Toolchain) -> tuple[Companion, ...]:
    return _read(toolchain).companion


def pins_of(toolchain: Toolchain, version: Version, factors: Sequence[str]) -> list[str]:
    """The extra requirements of this version. A `plain` env gets none."""
    pins = () if PLAIN in factors else _read(toolchain).pin
    fitting = (p for p in pins if SpecifierSet(p.versions).contains(version, prereleases=True))
    return [requirement for pin in fitting for requirement in pin.requirements]


def _read(toolchain: Toolchain) -> _File:
    path = FOLDER / f"{toolchain.name}.toml"
    data = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    return schema.load(_File, data, strict=True)
