"""The record of one library on one toolchain release.

A library may have 20,000 cases, so this record has their counts, and only the failures in full.
"""

import functools
import gzip
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from kernelgate.errors import InputError
from kernelgate.records import Case, Run, libraries, schema
from kernelgate.records.model import Sample
from kernelgate.records.outcomes import Outcome
from kernelgate.records.reader import MAX_BYTES

FORMAT = 1
SUFFIX = ".library.json.gz"
RECORDED = libraries.BUILT_IN / "results"


@dataclass(frozen=True)
class LibraryRecord:
    library: str
    version: str
    #: The toolchain's name, its exact release, and the name of the env that held it.
    toolchain: str
    release: str
    env: str
    #: The library's specifier for the toolchain, from its metadata. Empty admits every release.
    declares: str
    #: The toolchain's releases that the index offered, from the oldest that is declared.
    offered: tuple[str, ...]
    #: A digest of the tests and of the arguments that select them.
    tests: str
    #: The headers of the run on a simulated GPU and of the run on a real one, oldest first.
    runs: tuple[Run, ...]
    #: The number of cases with each outcome. A result on a GPU replaces the simulated one.
    outcomes: Mapping[str, int] = field(default_factory=dict)
    sample: Sample | None = None
    #: How many of the toolchain's kernels the cases call, and how many of those ran and passed.
    kernels: int = 0
    kernels_passed: int = 0
    #: The failures that the library does not expect, with their ids, outcomes and messages.
    failures: tuple[Case, ...] = ()
    #: The cases that ended early on a simulated GPU, and no real one ran, each as `error`.
    stops: tuple[Case, ...] = ()
    #: For each test function, or module that was skipped whole, its number of skipped cases.
    skipped: Mapping[str, int] = field(default_factory=dict)
    #: Likewise, its failures that an `xfail` mark excuses. None if they were not counted.
    excused: Mapping[str, int] | None = None
    #: The reasons why the evidence is not whole, even without a failure.
    gaps: tuple[str, ...] = ()
    #: Remarks that do not bear on the result, such as the failures that the library expects.
    notes: tuple[str, ...] = ()
    #: The folders, files and tests that were left out, each with the reason.
    left_out: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.runs:
            raise ValueError("runs must not be empty")
        SpecifierSet(self.declares)
        for version in (self.version, self.release, *self.offered):
            Version(version)
        for outcome in self.outcomes:
            Outcome(outcome)

    @property
    def run(self) -> Run:
        """The last run: the one on a GPU, if there was one."""
        return self.runs[-1]

    @property
    def on_gpu(self) -> bool:
        return self.run.has_gpu_for(self.run.target)

    @functools.cached_property
    def failed_tests(self) -> set[str]:
        """The test functions and the scopes that have a failure or a stop."""
        return {case.id.partition("[")[0] for case in (*self.failures, *self.stops)}

    @property
    def is_declared(self) -> bool:
        return SpecifierSet(self.declares).contains(self.release, prereleases=True)


def write_library_record(record: LibraryRecord, path: Path) -> None:
    text = json.dumps({"format": FORMAT, **schema.dump(record)})
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def read_library_record(path: Path) -> LibraryRecord:
    try:
        with gzip.open(path) as file:
            data = json.loads(file.read(MAX_BYTES))
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise ValueError(f"not a library's record of format {FORMAT}")
        return schema.load(LibraryRecord, data)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def read_library_records(folder: Path = RECORDED) -> list[LibraryRecord]:
    return [read_library_record(path) for path in sorted(folder.glob(f"*{SUFFIX}"))]
