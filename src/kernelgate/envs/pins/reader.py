"""Finds the pins file that an argument names, and reads it by its format."""

import re
from collections.abc import Sequence
from pathlib import Path

from kernelgate.envs.pins.dependencies import split_extras
from kernelgate.envs.pins.files import File
from kernelgate.envs.pins.locks import read_pylock, read_uv_lock
from kernelgate.envs.pins.model import Markers, Pins
from kernelgate.envs.pins.pyproject import read_pyproject
from kernelgate.envs.pins.requirements import read_requirements
from kernelgate.errors import InputError


def find_pins(text: str, cache: Path | None = None) -> tuple[File, tuple[str, ...]]:
    """Split `[REVISION:]PATH[EXTRA,...]` into a file and the extras or groups to take from it."""
    path, asked = (text, ()) if Path(text).exists() else split_extras(text)
    revision, colon, inside = path.partition(":")
    if revision and colon and not Path(path).exists():
        return File(Path(inside), revision, cache), asked
    return File(Path(path)), asked


def read_pins(file: File, markers: Markers, asked: Sequence[str]) -> Pins:
    """Read a pins file, whose content decides its format. Raises InputError."""
    has_tables = re.search(r"^\s*\[", file.text(), re.MULTILINE)
    if not (has_tables or file.path.suffix == ".toml"):
        if asked:
            raise InputError(f"{file} is a requirements file, which has no extras or groups")
        return read_requirements(file, markers, constraints="constraint" in file.path.name.lower())
    data = file.toml()
    if "content-hash" in str(data.get("metadata", "")).replace("_", "-"):
        raise InputError(f"{file} is Poetry's or PDM's lock; export it as pylock.toml")
    read = read_pylock if "packages" in data else read_uv_lock
    if not {"package", "packages"} & data.keys():
        read = read_pyproject
    try:
        return read(file, markers, asked)
    except KeyError as error:
        raise InputError(f"{file}: {error} is missing") from None
    except ValueError as error:
        raise InputError(f"{file}: {str(error).splitlines()[0]}") from None
    except (TypeError, AttributeError):
        raise InputError(f"{file}: an entry has the wrong type for its format") from None
