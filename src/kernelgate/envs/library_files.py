"""Fetches what a library's release says and carries: its requirements, and its sdist's tests."""

import contextlib
import shutil
import tarfile
import tempfile
from importlib import metadata
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidSdistFilename, canonicalize_name, parse_sdist_filename
from packaging.version import Version

from kernelgate.envs import pip, release_source
from kernelgate.envs.uv import Uv, local_path
from kernelgate.errors import InputError
from kernelgate.machine.digests import PYTEST_CONFIGS
from kernelgate.records.libraries import Library


def declared_range(
    library: Library, version: Version, distribution: str, python: str, cache: Path
) -> SpecifierSet:
    """The releases of `distribution` that the library's metadata admits. Raises EnvFailure."""
    with tempfile.TemporaryDirectory() as site:
        wanted = [f"{library.name}=={version}"]
        Uv(cache).pip("install", python, wanted, "--no-deps", f"--target={site}")
        texts = [
            text for each in metadata.distributions(path=[site]) for text in each.requires or ()
        ]
    specifiers = [
        str(each.specifier)
        for each in map(Requirement, texts)
        if canonicalize_name(each.name) == distribution
        if not each.marker or each.marker.evaluate({"extra": library.extra})
    ]
    if not specifiers:
        raise InputError(f"{library.name} {version} does not declare {distribution}")
    return SpecifierSet(",".join(specifiers))


def copy_tests(
    library: Library, version: Version, to: Path, own: Path, python: str, cache: Path
) -> None:
    """Fill the folder `to` from the sdist, or else from our `own` tests. Raises EnvFailure.

    The library's sources are left behind, so that the tests import the installed release.
    """
    if not library.tests:
        shutil.copytree(own, to, ignore=shutil.ignore_patterns("__pycache__"))
        return
    kept = {*PYTEST_CONFIGS, "conftest.py", *library.reads}
    kept |= {Path(each).parts[0] for each in library.tests}

    def keep(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
        inside = PurePosixPath(member.name).parts[1:]
        if not inside or inside[0] not in kept:
            return None
        return tarfile.data_filter(member.replace(name="/".join(inside), deep=False), folder)

    sdist = _sdist(library.name, version, python, cache)
    try:
        with tarfile.open(sdist) as archive:
            archive.extractall(to, filter=keep)
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"cannot unpack {sdist}: {error}") from None
    if missing := [each for each in library.tests if not (to / each).exists()]:
        raise InputError(f"{sdist.name} has no {missing[0]}")


def _sdist(name: str, version: Version, python: str, cache: Path) -> Path:
    """A wheelhouse's file is used as it is, since pip would need the build backend to copy it."""
    own = cache / release_source.FOLDER / f"{name}-{version}-sdist"
    folders = [*filter(None, map(local_path, pip.Index.of().lists["find-links"])), own]
    for file in (file for folder in folders for file in folder.glob("*.tar.gz")):
        with contextlib.suppress(InvalidSdistFilename):
            if parse_sdist_filename(file.name) == (name, version):
                return file
    own.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=own.parent) as scratch:
        file = pip.download_sdist(python, name, version, Path(scratch))
        own.mkdir(exist_ok=True)
        return file.replace(own / file.name)
