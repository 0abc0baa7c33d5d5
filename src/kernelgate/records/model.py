"""What a record holds."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from kernelgate.outcomes import FAILURES, Outcome, Phase
from kernelgate.records.code import Code
from kernelgate.records.error_map import ErrorMap
from kernelgate.records.sanitizer import Finding
from kernelgate.records.shard import Shard
from kernelgate.records.timing import Timing

FORMAT = 1

#: The id of the scope that holds every case: it fails when the env or the root conftest does.
ROOT = "."

#: The id of the result of pytest's process itself. A record has it only if that process failed
#: outside every case, as with a segfault at exit.
SESSION = "(pytest session)"

#: The target of a case that looks at what is installed, and is for no hardware.
INSTALL = "install"

#: A case's record holds no more kernels than this.
MAX_KERNELS = 100

#: For each module, its public names and their signatures. What has no signature has "".
Surface = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Identity:
    """The toolchain under test."""

    name: str
    version: str
    #: Which build of the toolchain was imported, where one version has several.
    libraries: str | None = None

    def __str__(self) -> str:
        return f"{self.version} ({self.libraries})" if self.libraries else self.version


@dataclass(frozen=True)
class Origin:
    """What a package was installed from."""

    #: `sha256:DIGEST` of its file, `git:COMMIT`, or `sources:DIGEST` of a project's folder.
    hash: str
    #: It came from a URL or a path, so its version alone would not install it again.
    direct: bool = False


@dataclass(frozen=True)
class Run:
    """Where and on what a run was made."""

    env: str
    started: str = ""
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
    #: Of the packages that were installed into the env, and not lent by the machine.
    origins: Mapping[str, Origin] | None = None
    #: Where the env is not quite what its pins say.
    notes: tuple[str, ...] = ()
    #: A digest of the sources of each built-in suite.
    suites: Mapping[str, str] | None = None
    #: A digest of the tests' sources; None where there are too many files to tell.
    sources: str | None = None
    shard: Shard | None = None
    #: The tool of compute-sanitizer that the cases ran under.
    sanitizer: str | None = None

    @property
    def hardware(self) -> str:
        """Where the cases ran, or that they did not."""
        if self.arch and self.target in (None, self.arch):
            return f"{self.gpu or 'GPU'} ({self.arch})"
        return f"no GPU for {self.target}" if self.target else "no GPU"

    @property
    def setting(self) -> str:
        """The hardware, and the sanitizer if there was one."""
        return f"{self.hardware}, under {self.sanitizer}" if self.sanitizer else self.hardware


@dataclass(frozen=True)
class Mutant:
    """Marks a case whose fault is planted."""

    expects: Outcome
    #: The id of the same case without the fault.
    twin: str


@dataclass(frozen=True)
class Usage:
    """What one toolchain did in one case."""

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

    def __or__(self, other: "Usage") -> "Usage":
        return Usage(
            tuple(dict.fromkeys(self.kernels + other.kernels))[:MAX_KERNELS],
            self.launched or other.launched,
            self.prebuilt or other.prebuilt,
            self.imported_from or other.imported_from,
            tuple(dict.fromkeys(self.unhooked + other.unhooked)),
        )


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
    #: What was changed on purpose to bring the toolchain's fault out.
    provoked: str | None = None
    scope: bool = False
    #: For a failure, the command that runs this case alone.
    rerun: str | None = None
    surface: Surface | None = None
    #: By the toolchain's name.
    toolchains: Mapping[str, Usage] | None = None
    #: Of each kernel that the case built or launched.
    code: tuple[Code, ...] = ()
    timing: tuple[Timing, ...] = ()
    error_map: ErrorMap | None = None
    findings: tuple[Finding, ...] = ()
    #: The index of the shard that the case falls to.
    shard: int | None = None
    #: pytest counted it the other way, as an `xfail` mark makes it do.
    xfail: bool = False
    #: For a subtest, the id of the test that it is a part of.
    subtest_of: str | None = None

    @property
    def fails_strict_xfail(self) -> bool:
        """It passed, and pytest counts that as a failure."""
        return self.xfail and self.outcome is Outcome.PASSED

    @property
    def headline(self) -> str:
        return self.message.strip().partition("\n")[0]


def enclosing(case_id: str) -> Iterator[str]:
    """The ids of the scopes around a case, innermost first."""
    path, *names = case_id.partition("[")[0].split("::")
    for depth in reversed(range(len(names))):
        yield "::".join([path, *names[:depth]])
    yield from _folders(path)


@functools.lru_cache(maxsize=4096)
def _folders(path: str) -> tuple[str, ...]:
    return tuple(map(str, PurePosixPath(path).parents))


@dataclass(frozen=True)
class Record:
    run: Run
    #: Every planned case by id, mutants and scopes included; one without a result is `not-run`.
    results: Mapping[str, Case]
    #: The file ends in the middle of a line.
    cut_off: bool = False
    #: Why the shards that this was joined from are not one whole run.
    gaps: tuple[str, ...] = ()

    @property
    def cases(self) -> list[Case]:
        """Without the checks of the install that passed, which are evidence for no kernel."""
        return [
            case
            for case in self.results.values()
            if not case.mutant and (case.target != INSTALL or case.outcome != Outcome.PASSED)
        ]

    @property
    def surface(self) -> Surface:
        kept = (case.surface or {} for case in self.results.values())
        return {module: names for surface in kept for module, names in surface.items()}

    @property
    def mutants(self) -> list[Case]:
        return [case for case in self.results.values() if case.mutant]

    @property
    def on_gpu(self) -> list[Case]:
        """The cases that were for the run's own GPU."""
        own = (None, self.run.arch)
        return [case for case in self.cases if case.target in own] if self.run.arch else []

    @property
    def passed_on_gpu(self) -> bool:
        return any(case.outcome is Outcome.PASSED for case in self.on_gpu)

    @property
    def broken(self) -> Case | None:
        """Why the env as a whole could not be installed or imported."""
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
