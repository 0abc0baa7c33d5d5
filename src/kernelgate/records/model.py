"""The contents of a record: the run, then the kinds of evidence, the case, and the whole."""

import functools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Any

from kernelgate.errors import InputError
from kernelgate.records.outcomes import FAILURES, Outcome, Phase

FORMAT = 1

#: The id of the scope that holds every case. That scope fails if the env or the root conftest does.
ROOT = "."

#: The id of the result of pytest's process itself. A record has it only if that process failed
#: outside every case, as with a segfault at exit.
SESSION = "(pytest session)"

#: The target of a case that checks the installed packages, and so needs no hardware.
INSTALL = "install"

#: The most kernels that are recorded for a case.
MAX_KERNELS = 100
MAX_SHARDS = 1000

#: For each module, its public names and their signatures, or "" for a name that has none.
Surface = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Identity:
    """The toolchain under test, or the package that an env without one is named after."""

    name: str
    version: str
    #: Which build of the toolchain was imported, where one version has several.
    libraries: str | None = None

    def __str__(self) -> str:
        return f"{self.version} ({self.libraries})" if self.libraries else self.version


@dataclass(frozen=True)
class Origin:
    """The file, commit or folder that a package was installed from."""

    #: `sha256:DIGEST` of its file, `git:COMMIT`, or `sources:DIGEST` of a project's folder.
    hash: str
    #: The package came from a URL or a path, so its version alone would not install it again.
    direct: bool = False


@dataclass(frozen=True)
class Shard:
    """Part `index` of a run that is split into `count` parts. The first index is 1."""

    index: int
    count: int

    def __post_init__(self) -> None:
        if not 1 <= self.index <= self.count <= MAX_SHARDS:
            raise ValueError(f"there is no shard {self}")

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @property
    def suffix(self) -> str:
        return f".shard-{self.index}-of-{self.count}"

    def file(self, record: Path) -> Path:
        """`run.jsonl` becomes `run.shard-1-of-4.jsonl`, unless it is named so already."""
        name = f"{record.stem.removesuffix(self.suffix)}{self.suffix}{record.suffix}"
        return record.parent / name


def parse_shard(text: str) -> Shard:
    numbers = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not (numbers and 1 <= int(numbers[1]) <= int(numbers[2]) <= MAX_SHARDS):
        raise InputError(f"a shard is I/N with 1 <= I <= N <= {MAX_SHARDS}, not {text!r:.40}")
    return Shard(int(numbers[1]), int(numbers[2]))


class Unit(StrEnum):
    """What a sample draws its cases from."""

    FUNCTION = "function"
    FILE = "file"


@dataclass(frozen=True)
class Sample:
    """A run of at most `size` cases of each test function, or of each file."""

    size: int
    per: Unit
    seed: int = 0
    #: How many cases were drawn, and among how many. Both are 0 until the cases are collected.
    drawn: int = 0
    among: int = 0

    def __str__(self) -> str:
        how = f"up to {self.size} of each {self.per}, seed {self.seed}"
        return f"{self.drawn:,} of {self.among:,} cases ({how})"


class Tool(StrEnum):
    """The tools of compute-sanitizer."""

    MEMCHECK = "memcheck"
    RACECHECK = "racecheck"
    SYNCCHECK = "synccheck"
    INITCHECK = "initcheck"


def sanitizer_tool(sanitize: bool, tool: str | None) -> Tool | None:
    """The tool that the two options ask for. Naming a tool turns the sanitizer on."""
    return Tool(tool or Tool.MEMCHECK) if sanitize or tool else None


@dataclass(frozen=True)
class Run:
    """A record's header: the env and the machine of the run."""

    env: str
    started: str = ""
    #: kernelgate's own version and commit.
    version: str | None = None
    commit: str | None = None
    python: str | None = None
    toolchain: Identity | None = None
    cuda_toolkit: str | None = None
    driver: str | None = None
    gpu: str | None = None
    #: The GPU's architecture; None where there was no GPU.
    arch: str | None = None
    #: The architecture that cases were built for, unless they name their own.
    target: str | None = None
    seed: int = 0
    packages: Mapping[str, str] = field(default_factory=dict)
    #: For each package that was installed into the env, and not shared from the machine.
    origins: Mapping[str, Origin] | None = None
    #: The ways in which the env differs from its pins.
    notes: tuple[str, ...] = ()
    #: A digest of the sources of each built-in suite.
    suites: Mapping[str, str] | None = None
    #: A digest of the tests' sources; None if there are too many files to read.
    sources: str | None = None
    shard: Shard | None = None
    #: The tool of compute-sanitizer that the cases ran under.
    sanitizer: str | None = None
    #: The packages, other than toolchains, that the run is about. A good case must use each.
    subjects: tuple[str, ...] = ()
    #: A file has this in its plan, since its header is written before the cases are counted.
    sample: Sample | None = None

    def has_gpu_for(self, target: str | None) -> bool:
        return bool(self.arch) and target in (None, self.arch)

    @property
    def hardware(self) -> str:
        """Such as `NVIDIA H100 (sm_90a)`, or `no GPU for sm_90a`."""
        if self.has_gpu_for(self.target):
            return f"{self.gpu or 'GPU'} ({self.arch})"
        return f"no GPU for {self.target}" if self.target else "no GPU"

    @property
    def setting(self) -> str:
        """The hardware, and the sanitizer if there was one."""
        return f"{self.hardware}, under {self.sanitizer}" if self.sanitizer else self.hardware


@dataclass(frozen=True)
class KernelFacts:
    """A kernel's machine code. Sizes are in bytes; counts are of instructions, not executions."""

    #: The name without its mangling. Kernels of one case may share a name.
    name: str
    registers: int | None = None
    #: A thread's local memory: spills, and arrays that did not stay in registers.
    local: int = 0
    #: How many loads and stores of local memory are spills. Older assemblers do not mark them.
    spills: int | None = None
    shared: int = 0
    #: None if the toolchain does not give it before the launch.
    dynamic_shared: int | None = None
    #: `cp.async`.
    async_copies: int = 0
    #: TMA and bulk copies, to shared memory and from it.
    bulk_loads: int = 0
    bulk_stores: int = 0
    #: Tensor-core instructions of one warp, and the larger ones: `wgmma` and `tcgen05.mma`.
    mma: int = 0
    wide_mma: int = 0
    atomics: int = 0
    #: The count of global loads for each width in bytes.
    loads: Mapping[str, int] | None = None
    #: A digest of the machine code, to show which cases of a run share a kernel.
    digest: str | None = None
    #: Built by `gpu.build`, so it shows in every case that needs it, in any order of cases.
    declared: bool = False
    #: Why the code could not be read. The other facts then mean nothing.
    unread: str | None = None


@dataclass(frozen=True)
class Usage:
    """The builds and launches of one toolchain in one case."""

    #: The digests of the kernels that it compiled, or took from its own cache.
    kernels: tuple[str, ...] = ()
    #: At least one of those kernels was launched.
    launched: bool = False
    #: The case loaded a kernel from a file that this env did not compile. That is no evidence.
    prebuilt: bool = False
    #: The folder that the toolchain was imported from, if that is not the installed copy.
    imported_from: str | None = None
    #: The kinds of call that went unseen, because this version lacks the function to wrap.
    unhooked: tuple[str, ...] = ()
    #: A launch did nothing, because the GPU was simulated.
    skipped: bool = False
    #: If there was a launch, real or skipped: the kernels that had none.
    idle: tuple[str, ...] = ()

    @property
    def called(self) -> set[str]:
        """The digests of the kernels that were launched, or would have been on a GPU."""
        return set(self.kernels).difference(self.idle) if self.launched or self.skipped else set()

    def __or__(self, other: "Usage") -> "Usage":
        kernels = tuple(dict.fromkeys(self.kernels + other.kernels))[:MAX_KERNELS]
        called = self.called | other.called
        return Usage(
            kernels,
            self.launched or other.launched,
            self.prebuilt or other.prebuilt,
            self.imported_from or other.imported_from,
            tuple(dict.fromkeys(self.unhooked + other.unhooked)),
            self.skipped or other.skipped,
            tuple(each for each in kernels if called and each not in called),
        )


@dataclass(frozen=True)
class Simulation:
    """What could not be followed of a case on a simulated GPU."""

    #: The file, the line and the error at which it ended early.
    stopped: str | None = None
    #: The sources of further kernels that a GPU would have run, such as `torch.compile`.
    unseen: tuple[str, ...] = ()
    #: The compile error of each configuration that an autotuner could not build.
    rejected: tuple[str, ...] = ()


@dataclass(frozen=True)
class Timing:
    """The time of one launch, in microseconds."""

    #: Tells the launches of one case apart, and is the same on every version.
    name: str
    median: float
    #: The interquartile range.
    spread: float
    samples: int
    #: The GPU's model. The shards of one env, or the GPUs of one machine, may differ in it.
    gpu: str | None = None
    #: The launch waits for the GPU, so the host's time could not be left out.
    host: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.median < math.inf and 0 <= self.spread < math.inf):
            raise ValueError(f"no launch takes {self.median} us, with a spread of {self.spread}")


@dataclass(frozen=True)
class ErrorMap:
    """Where an output is wrong: a grid over one or two of its axes, summed over the others."""

    shape: tuple[int, ...]
    name: str = ""
    #: The grid's axes. The last runs along a row.
    axes: tuple[int, ...] = ()
    #: The elements that a square spans along each of `axes`: a whole number of tiles.
    step: tuple[int, ...] = ()
    #: A character a square: `.` none wrong, `#` all wrong, else 1 to 9 for the tenths, rounded up.
    rows: tuple[str, ...] = ()


@dataclass(frozen=True)
class SanitizerError:
    tool: str
    #: In the tool's words, such as `Invalid __global__ read of size 4 bytes`.
    kind: str
    kernel: str = ""
    #: A file and a line where the kernel has line information, or else an offset in its code.
    place: str = ""
    count: int = 1


@dataclass(frozen=True)
class Mutant:
    """Marks a case whose kernel has a planted bug."""

    expects: Outcome
    #: The id of the same case without the bug.
    twin: str


@dataclass(frozen=True)
class Case:
    """The result of a case, or of a scope: a module or folder that could not be collected."""

    id: str
    outcome: Outcome
    target: str | None = None
    seconds: Mapping[str, float] = field(default_factory=dict)
    phase: Phase | None = None
    message: str = ""
    signal: str | None = None
    exit_code: int | None = None
    bound_used: float | None = None
    mutant: Mutant | None = None
    #: The deliberate change that makes the toolchain's bug show.
    provoked: str | None = None
    scope: bool = False
    #: For a failure, the command that runs this case alone.
    rerun: str | None = None
    surface: Surface | None = None
    #: By the toolchain's name.
    toolchains: Mapping[str, Usage] | None = None
    simulation: Simulation | None = None
    #: The facts of each kernel that the case built or launched.
    code: tuple[KernelFacts, ...] = ()
    timing: tuple[Timing, ...] = ()
    error_map: ErrorMap | None = None
    findings: tuple[SanitizerError, ...] = ()
    #: The index of the shard that runs the case.
    shard: int | None = None
    #: pytest excused this failure, or failed this pass, as it does under an `xfail` mark.
    xfail: bool = False
    #: For a subtest, the id of the test that it is a part of.
    subtest_of: str | None = None
    #: The outcome without the checks of plain tests, where they are what failed the case.
    unchecked: Outcome | None = None
    #: Plain JSON from each check that has no field of its own, by the check's name.
    extra: Mapping[str, Any] | None = None

    @property
    def fails_strict_xfail(self) -> bool:
        """Whether the case passed, and pytest counts that as a failure."""
        return self.xfail and self.outcome is Outcome.PASSED

    @property
    def headline(self) -> str:
        return self.message.strip().partition("\n")[0]


@dataclass(frozen=True)
class PlanLine:
    """The cases that a run has collected, written before it runs them."""

    cases: tuple[str, ...]
    mutants: Mapping[str, Mutant] = field(default_factory=dict)
    #: The shard of each of `cases`, or 0 for a scope, which every shard reports.
    shards: tuple[int, ...] = ()
    sample: Sample | None = None

    def not_run(self) -> dict[str, Case]:
        """The results as they stand before any case has finished."""
        shards = dict(zip(self.cases, self.shards, strict=False))
        return {
            id: Case(id, Outcome.NOT_RUN, mutant=self.mutants.get(id), shard=shards.get(id) or None)
            for id in self.cases
        }


@dataclass(frozen=True)
class Record:
    """The results of one run. `results` must not change once a cached property is read."""

    run: Run
    #: Every planned case by id, mutants and scopes included; one without a result is `not-run`.
    results: Mapping[str, Case]
    #: The file ends in the middle of a line.
    cut_off: bool = False
    #: For a record joined from shards, why they are not one whole run.
    gaps: tuple[str, ...] = ()

    @functools.cached_property
    def cases(self) -> list[Case]:
        """The results without mutants and passed install checks, which say nothing of a kernel."""
        return [
            case
            for case in self.results.values()
            if not case.mutant and (case.target != INSTALL or case.outcome != Outcome.PASSED)
        ]

    @functools.cached_property
    def scopes(self) -> set[str]:
        """The ids of the classes, modules and folders that enclose any of `cases`."""
        return {scope for case in self.cases for scope in enclosing(case.id)}

    @functools.cached_property
    def usages(self) -> dict[str, Mapping[str, Usage]]:
        """By case id, each toolchain's builds and launches. A subtest has those of its test."""
        own = {id: self._usage(case) for id, case in self.results.items()}
        return {id: own.get(case.subtest_of or id, own[id]) for id, case in self.results.items()}

    def _usage(self, case: Case) -> Mapping[str, Usage]:
        if case.toolchains is not None or not case.code:
            return case.toolchains or {}
        # A record from before `toolchains` has code facts only. They count for its own toolchain.
        digests = tuple(dict.fromkeys(each.digest or each.name for each in case.code))
        name = self.run.toolchain.name if self.run.toolchain else ""
        return {name: Usage(digests, launched=case.outcome is Outcome.PASSED)}

    @property
    def surface(self) -> Surface:
        kept = (case.surface or {} for case in self.results.values())
        return {module: names for surface in kept for module, names in surface.items()}

    @property
    def mutants(self) -> list[Case]:
        return [case for case in self.results.values() if case.mutant]

    @functools.cached_property
    def on_gpu(self) -> list[Case]:
        """The cases that were for the run's own GPU."""
        return [case for case in self.cases if self.run.has_gpu_for(case.target)]

    @property
    def passed_on_gpu(self) -> bool:
        return any(case.outcome is Outcome.PASSED for case in self.on_gpu)

    @property
    def broken(self) -> Case | None:
        """The result that says why the env could not be installed or imported, if there is one."""
        root = self.results.get(ROOT)
        return root if root and root.outcome in FAILURES else None

    def find(self, case_id: str) -> Case | None:
        """A case's own result, or else that of the scope that kept it from being collected."""
        if case_id in self.results:
            return self.results[case_id]
        for scope_id in enclosing(case_id):
            if (scope := self.results.get(scope_id)) and scope.scope:
                return replace(scope, id=case_id, scope=False)
        return None


def enclosing(case_id: str) -> Iterator[str]:
    """The ids of the scopes around a case, innermost first."""
    path, *names = case_id.partition("[")[0].split("::")
    for depth in reversed(range(len(names))):
        yield "::".join([path, *names[:depth]])
    yield from _folders(path)


@functools.lru_cache(maxsize=4096)
def _folders(path: str) -> tuple[str, ...]:
    return tuple(map(str, PurePosixPath(path).parents))
