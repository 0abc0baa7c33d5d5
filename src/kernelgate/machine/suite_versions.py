"""Lists the built-in suites, each with a digest of the code that it runs."""

import functools
import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from kernelgate import PACKAGE
from kernelgate.machine.digests import walk

# Regular expressions, since the syntax tree of a file differs between versions of Python.
# Every run pays for them, so each takes a whole stretch of plain text in one step.
_TRIPLE = "|".join(rf"{q * 3}(?:[^\\{q}]++|\\.|{q}(?!{q * 2}))*+{q * 3}" for q in "\"'")
_STRING = "|".join([_TRIPLE, *(rf"{q}(?:[^\\{q}\n]++|\\.)*+{q}" for q in "\"'")])
_COMMENT = re.compile(rf"""([^"'#]*[^"'# \t]|{_STRING})|[ \t]*#[^\n]*""", re.DOTALL)
_DOCSTRING = re.compile(
    rf"""(\A|:)\s*^ *(?>{_TRIPLE})$|([^"':]+|{_STRING})""", re.DOTALL | re.MULTILINE
)
_CPP_COMMENT = re.compile(r'("(?:\\.|[^\\"\n])*")|[ \t]*//[^\n]*')
_IMPORT = re.compile(r"from kernelgate\.((?:suites|fixtures|fuzz)[\w.]*) import (\([^)]*\)|.*)")
_TEST = re.compile(r"^def (test_\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Suite:
    digest: str
    #: The ids of its test functions, without parameters.
    tests: frozenset[str]


def built_in_suites() -> dict[str, Suite]:
    return {name: Suite(digest, _tests(name)) for name, digest in suite_digests().items()}


@functools.cache
def _tests(suite: str) -> frozenset[str]:
    return frozenset(
        f"{file.relative_to(PACKAGE).as_posix()}::{name}"
        for file in walk(PACKAGE / "suites" / suite)
        if file.match("test_*.py")
        for name in _TEST.findall(_code(file))
    )


@functools.cache
def suite_digests(package: Path = PACKAGE) -> Mapping[str, str]:
    """Each suite's digest, by its folder. Comments, docstrings and blank lines do not count."""
    code = functools.cache(_code)
    digests = {}
    for folder in _suites(package / "suites"):
        files = [path for path in walk(folder) if _is_source(path)]
        for file in files:  # The list grows as imports are found.
            files += set(_imported(code(file), package)).difference(files)
        total = hashlib.sha256()
        for name, file in sorted((file.relative_to(package).as_posix(), file) for file in files):
            total.update(f"{name}\0{code(file)}\0".encode())
        digests[folder.relative_to(package / "suites").as_posix()] = total.hexdigest()[:12]
    return digests


def _suites(folder: Path) -> Iterator[Path]:
    """The outermost folders that hold cases."""
    if any(folder.glob("test_*.py")):
        yield folder
        return
    for marker in sorted(folder.glob("*/__init__.py")):
        yield from _suites(marker.parent)


def _is_source(path: Path) -> bool:
    """A `__main__.py` is the entry of a command, and no case runs it."""
    is_other = path.name.startswith(".") or path.name == "__main__.py"
    return path.suffix in (".py", ".cu", ".cuh") and not is_other


def _code(file: Path) -> str:
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".py":
        text = _keep_groups(_DOCSTRING, _keep_groups(_COMMENT, text))
    else:
        text = _keep_groups(_CPP_COMMENT, text)
    return "\n".join(filter(str.strip, text.split("\n")))


def _keep_groups(pattern: re.Pattern[str], text: str) -> str:
    """Replace each match by its groups. Before Python 3.12, `sub` is far slower at this."""
    return "".join(filter(None, pattern.split(text)))


def _imported(code: str, package: Path) -> Iterator[Path]:
    for module, names in _IMPORT.findall(code):
        path = package.joinpath(*module.split("."))
        modules = [path, *(path / name for name in re.findall(r"\w+", names) if path.is_dir())]
        yield from filter(Path.is_file, (each.with_suffix(".py") for each in modules))
