"""The folders of an env, and how an empty env is created in them."""

import shutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from kernelgate import PACKAGE
from kernelgate.envs import private
from kernelgate.envs.base_python import BasePython, make_venv

STARTUP_FILE = "zzz_kernelgate.pth"
_BYTECODE = "_kernelgate_bytecode"


class Env:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.prefix = folder / "venv"
        self.python = self.prefix / "bin" / "python"
        self.mirrors = folder / "machine"
        self.caches = folder / "caches"

    @property
    def site(self) -> Path:
        return next(self.prefix.glob("lib/python*/site-packages"))

    @property
    def all_sites(self) -> list[Path]:
        """The env's own site-packages, if it has one yet, and then the machine's."""
        return [*self.prefix.glob("lib/python*/site-packages"), *sorted(self.mirrors.glob("*"))]

    def create(self, base: BasePython, hidden: Sequence[str]) -> None:
        """Replace the env by an empty one that sees the packages of `base`, except `hidden`.

        The caches are deleted too, so that no version loads a binary that another one built.
        """
        private.remove_temp(self.caches)
        for folder in filter(Path.exists, (self.prefix, self.mirrors, self.caches)):
            shutil.rmtree(folder)
        make_venv(base.python, self.prefix)
        mirrors = mirror(base.sites, self.mirrors, hidden=(*hidden, PACKAGE.name))
        # Paths from a .pth file come after the env's own packages, so the pins win.
        (self.site / "zz-kernelgate-machine.pth").write_text("".join(f"{m}\n" for m in mirrors))
        (self.site / PACKAGE.name).symlink_to(PACKAGE)
        (self.site / STARTUP_FILE).symlink_to(PACKAGE / STARTUP_FILE)
        (self.site / f"{_BYTECODE}.py").symlink_to(Path(__file__).with_name("missing_bytecode.py"))
        (self.site / f"{_BYTECODE}.pth").write_text(f"import {_BYTECODE}; {_BYTECODE}.start()\n")


def mirror(sites: Sequence[str], folder: Path, hidden: Sequence[str]) -> list[Path]:
    """Share the machine's packages as folders of links, without those that match `hidden`.

    The machine's copy of a toolchain must neither satisfy the pin nor be imported in its place.
    """
    mirrors = []
    for number, site in enumerate(map(Path, sites)):
        left_out = _entries_of(site, hidden)
        mirrors.append(copy := folder / str(number))
        copy.mkdir(parents=True)
        for entry in site.iterdir():
            if entry.name not in left_out:
                (copy / entry.name).symlink_to(entry)
    return mirrors


def _entries_of(site: Path, patterns: Sequence[str]) -> set[str]:
    entries = set()
    for info in site.glob("*.dist-info"):
        name = canonicalize_name(info.name.partition("-")[0])
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            entries.add(info.name)
            entries.update(file.parts[0] for file in metadata.Distribution.at(info).files or ())
    return entries
