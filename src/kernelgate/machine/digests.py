"""Lists the files of a project, and computes digests that change when the files do."""

import functools
import hashlib
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from kernelgate import PACKAGE
from kernelgate.machine import git
from kernelgate.machine.manifest import read_manifest

#: A larger file is identified by its size and modification time, and is not read.
MAX_READ = 16 * 2**20
#: With more files than this there is no `source_digest`, since every run pays for the search.
MAX_SOURCES = 20_000

PYTEST_CONFIGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
#: A folder with one of these is a project that pip can install.
PROJECT_FILES = ("pyproject.toml", "setup.py")
_SOURCES = (".py", ".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp", ".inl", ".hip", ".ptx")

_IGNORED = {".git", ".hg", ".hypothesis", ".nox", ".tox", "__pycache__", "node_modules"}
#: A folder with one of these is a virtual env, a conda env or a cache, and is ignored too.
_ENV_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_BUILD_OUTPUT = ("build", "dist")


def walk(
    root: Path,
    exclude: Collection[Path] = (),
    *,
    sources_only: bool = False,
    seen: set[Path] | None = None,
) -> Iterator[Path]:
    """Yield the files under `root` in a fixed order, or `root` itself if it is no folder.

    Links are followed and .gitignore is not read, since a test can open those files too.
    `sources_only` skips hidden folders and build output. `seen` has the folders already walked.
    """
    seen = set() if seen is None else seen
    if not root.is_dir():
        yield root
    for top, folders, names in os.walk(root, followlinks=True):
        folder, real = Path(top), Path(top).resolve()
        skip = real in exclude or folder.name in _IGNORED or has_any(folder, _ENV_MARKERS)
        if real in seen or (folder != root and (skip or (sources_only and _is_generated(folder)))):
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (folder / name for name in sorted(names) if real / name not in exclude)


def build_inputs(root: Path, exclude: Collection[Path] = ()) -> Iterator[Path]:
    """Yield the files that a build of `root` starts from, without the output of earlier builds."""
    listed = git.run(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listed is None or git.repository_of(root) != root:
        outputs = [*(root / name for name in _BUILD_OUTPUT), *root.glob("**/*.egg-info")]
        yield from walk(root, [*exclude, *outputs])
        return

    @functools.cache
    def is_left_out(folder: Path) -> bool:
        skip = folder in exclude or folder.name == "__pycache__" or has_any(folder, _ENV_MARKERS)
        return folder != root and (skip or is_left_out(folder.parent))

    for path in (root / name for name in sorted(set(listed.split("\0")) - {""})):
        if path in exclude or is_left_out(path.parent):
            continue
        if path.is_dir() and not path.is_symlink():  # A submodule.
            yield from build_inputs(path, exclude)
        elif os.path.lexists(path):
            yield path


def of_files(files: Iterable[Path], root: Path = Path("/")) -> str:
    """A digest of the files' contents and of their names relative to `root`."""
    total = hashlib.sha256()
    for file in files:
        total.update(os.fsencode(file.relative_to(root)) + b"\0" + _content(file))
    return total.hexdigest()


def of_values(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def source_digest(cwd: Path, paths: Sequence[str]) -> str | None:
    """A digest of kernelgate, the project of each of pytest's `paths`, and the PYTHONPATH.

    Every checkout of the same sources has the same digest, so that shards can be matched.
    """
    prefix = Path(sys.prefix).resolve()
    # Toolchains leave generated sources in the cache that holds the envs.
    cache = prefix.parents[1:3] if read_manifest(prefix) else ()
    seen: set[Path] = set()
    digests, left = [], MAX_SOURCES
    for root in _source_roots(cwd.resolve(), paths, seen):
        files = list(islice(walk(root, cache, sources_only=True, seen=seen), left + 1))
        if (left := left - len(files)) < 0:
            return None
        if sources := [f for f in files if f.name.endswith(_SOURCES) or f.name in PYTEST_CONFIGS]:
            digests.append(of_files(sources, root))
    return of_values(*sorted(digests))[:16]


def python_path(cwd: Path, environment: Mapping[str, str]) -> list[Path]:
    folders = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    return [(cwd / folder).resolve() for folder in folders]


def has_any(folder: Path, names: Iterable[str]) -> bool:
    return any(os.path.lexists(folder / name) for name in names)


def _source_roots(cwd: Path, arguments: Sequence[str], seen: set[Path]) -> Iterator[Path]:
    yield PACKAGE.resolve()
    paths = [(cwd / each.partition("::")[0]).resolve() for each in arguments or ["."]]
    for folder in sorted({p if p.is_dir() else p.parent for p in paths if p.exists()}):
        if folder not in seen:
            above = (folder, *folder.parents)
            projects = (each for each in above if has_any(each, (*PROJECT_FILES, ".git")))
            yield next(projects, cwd if cwd in above else folder)
            yield folder  # The walk of its project may have skipped it.
    yield from python_path(cwd, os.environ)


def _is_generated(folder: Path) -> bool:
    is_output = folder.name in (*_BUILD_OUTPUT, "site-packages")
    return folder.name.startswith(".") or (is_output and not has_any(folder, ["__init__.py"]))


def _content(file: Path) -> bytes:
    if file.is_dir():  # A link that git lists as a file.
        return of_files(walk(file), file).encode()
    try:
        status = file.stat()
        if file.is_file() and status.st_size <= MAX_READ:
            return hashlib.sha256(file.read_bytes()).digest()
        return f"{status.st_size} {status.st_mtime_ns}".encode()
    except OSError:  # A test could not read it either.
        return b""
