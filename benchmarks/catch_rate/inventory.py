"""Lists the declared mutants by parsing the test files, since importing needs every toolchain."""

import ast
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
SUITES = CHECKOUT / "suites"
USUAL = Path(__file__).resolve().parent / "usual"


class Planted(NamedTuple):
    """A mutant. It counts once, however many cases and kernels it is planted in."""

    suite: str
    name: str

    def __str__(self) -> str:
        return f"{self.suite}/{self.name}"


def suite_of(file: PurePath) -> str:
    return file.stem.removeprefix("test_") if file.parent.name == USUAL.name else file.parent.name


def declared(files: Iterable[Path]) -> set[Planted]:
    return {
        Planted(suite_of(file), keyword.arg)
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "mutants"
        for keyword in node.keywords
        if keyword.arg
    }


def files_with_mutants(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.rglob("test_*.py")) if declared([file])]


def usual_files(files: Iterable[Path]) -> list[Path]:
    """The files of `usual/` that belong to the same suites as these files."""
    suites = set(map(suite_of, files))
    return [file for file in files_with_mutants(USUAL) if suite_of(file) in suites]


def without_usual_case(files: list[Path]) -> list[Planted]:
    return sorted(declared(files) - declared(usual_files(files)))
