"""One env from start to finish: build it, check it, and run pytest in it."""

import hashlib
import json
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.version import Version

from kernelgate import PACKAGE
from kernelgate.case.options import AFTER, OFF, ONLY, REQUIRE_KERNEL
from kernelgate.envs import claims, reuse
from kernelgate.envs.base_python import find_base_python
from kernelgate.envs.build import Env, ensure_env
from kernelgate.envs.companions import companions_of, pins_of
from kernelgate.envs.failure import EnvFailure, record_without_cases
from kernelgate.envs.identify import verify
from kernelgate.envs.mode import Mode, refuse_in
from kernelgate.envs.private import private_folders
from kernelgate.envs.scripts import write_scripts
from kernelgate.envs.selection import Selection, check_machine
from kernelgate.envs.spec import Spec
from kernelgate.errors import MachineError
from kernelgate.machine import lifetime
from kernelgate.machine.hardware import find_device
from kernelgate.machine.manifest import Manifest, read_manifest, write_manifest
from kernelgate.machine.provenance import installed_packages
from kernelgate.records import Record, read_record
from kernelgate.records.known_issues import explain, read_known_issues
from kernelgate.records.outcomes import Outcome, Require
from kernelgate.records.reader import records_in
from kernelgate.toolchains import TOOLCHAINS

_REPORT = ("index.html", "compatibility.md", "matrix.json", "matrix.schema.json", "badges")

#: Surrounds a run of the tests in the env of this name, and gives further variables for it.
Watch = Callable[[str], AbstractContextManager[Mapping[str, str]]]


@dataclass(frozen=True)
class Settings:
    #: Where records go.
    results: Path
    #: Where envs are built.
    envs: Path
    #: Where the one copy of torch goes, if the machine has none.
    shared: Path
    arch: str | None = None
    #: None is like `compile`, except that a GPU which cannot be used is an error.
    require: Require | None = None
    recreate: bool = False
    #: Further files that the command writes.
    outputs: tuple[Path, ...] = ()
    #: The user's files that no test depends on.
    unread: tuple[Path, ...] = ()
    mode: Mode = field(default_factory=Mode)
    #: Files and folders that the user allows all envs to share.
    share: tuple[Path, ...] = ()
    #: Whether pytest's exit code needs a kernel. The gate judges that from the records instead.
    kernels: bool = False

    @property
    def pytest_args(self) -> list[str]:
        return [
            *([f"--kernelgate-require={self.require}"] if self.require else []),
            *([f"--kernelgate-arch={self.arch}"] if self.arch else []),
            *([REQUIRE_KERNEL] if self.kernels else []),
            *self.mode.pytest_args,
        ]

    @property
    def not_sources(self) -> set[Path]:
        """What may lie in the user's project and is no part of it."""
        reports = (self.results / name for name in _REPORT)
        written = (*records_in(self.results), *self.results.glob(claims.LOCKS), *reports)
        return {path.resolve() for path in (self.envs, self.shared, *written, *self.outputs)}


@dataclass(frozen=True)
class Ran:
    #: pytest's; None where it was not started.
    exit_code: int | None = None
    reused: bool = False
    failure: EnvFailure | None = None


def run_env(spec: Spec, selection: Selection, settings: Settings) -> bool:
    """Write `ENV.jsonl`, and say whether the run is green. Ctrl-C is raised once pytest is done."""
    record = settings.mode.record(settings.results, file_name(spec.label))
    record = claims.claim(record, wait=settings.mode.resume)
    ran = run_spec(spec, selection, settings, record)
    if ran.failure:
        _name_known_issue(spec, read_record(record))
    return ran.exit_code == 0


def run_spec(
    spec: Spec,
    selection: Selection,
    settings: Settings,
    record: Path,
    *,
    memory: reuse.RecordCache | None = None,
    variables: Mapping[str, str] | None = None,
    watch: Watch | None = None,
) -> Ran:
    """Write the record, whatever becomes of the env. `variables` are set for the cases."""
    refuse_in(selection.args, built_in=selection.built_in)
    mode = settings.mode
    if not (resuming := mode.keeps(record)):
        # From here on, an earlier run's record cannot be mistaken for this one's.
        record_without_cases(record, spec.label, settings.arch, mode=mode)
    env = Env(spec.built or settings.envs.absolute() / _folder_name(spec, selection))
    try:
        check_machine([*settings.pytest_args, *selection.args])
        with _lock(env, spec):
            manifest, environment = _prepare(env, spec, selection, settings)
            environment |= variables or {}
            tests = _Tests(env, spec, selection, settings, manifest, environment, watch)
            return tests.run_or_reuse(record, memory) if memory else Ran(tests.run(record))
    except EnvFailure as error:
        failure = error
    except (MachineError, OSError) as error:
        failure = EnvFailure(Outcome.MACHINE_ERROR, str(error))
    if not resuming:
        record_without_cases(record, spec.label, settings.arch, failure, _packages(env), mode)
    _say(spec, f"{failure.outcome}: {failure}")
    return Ran(failure=failure)


def file_name(label: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", label, flags=re.ASCII).strip("-.")[-120:] or "env"


def _folder_name(spec: Spec, selection: Selection) -> str:
    """By what is in it, so that the pins of today's candidate find it as tomorrow's baseline."""
    name = str(spec.name or spec.toolchain.name)
    if spec.pins.needs:
        wanted = (sorted(map(repr, spec.pins.needs)), spec.pins.options)
        name += f"+{hashlib.sha256(repr(wanted).encode()).hexdigest()[:12]}"
    # A user's own tests do not get the companions, which would move their pins.
    return f"{name}+suites" if selection.built_in else name


def _name_known_issue(spec: Spec, record: Record) -> None:
    """The run stays red all the same, since an env that does not work has built no kernel."""
    issue = record.broken and explain(read_known_issues(), record.broken, record.run.toolchain)
    if issue:
        _say(spec, f"known issue: {issue.title}")


@dataclass(frozen=True)
class _Tests:
    """The selected tests, in an env that is built."""

    env: Env
    spec: Spec
    selection: Selection
    settings: Settings
    manifest: Manifest
    environment: Mapping[str, str]
    watch: Watch | None

    def run(self, record: Path, *more: str) -> int:
        env, spec, selection = self.env, self.spec, self.selection
        python = [str(env.python), *(["-P"] if selection.built_in else [])]
        command = [*python, "-m", "pytest", f"--kernelgate={record}"]
        command += [*self.settings.pytest_args, *more]
        package, cache = env.site / PACKAGE.name, env.caches / "pytest"
        command += selection.pytest_args(spec.toolchain, package, cache)
        with (
            private_folders(env.caches, self.settings.share) as folders,
            self.watch(env.folder.name) if self.watch else nullcontext({}) as watching,
        ):
            environment = {**self.environment, **folders, **watching}
            check = partial(_check, env, spec, python, environment, self.manifest)
            # pytest reads the manifest as it starts, and only the check of a lock can change that.
            if not (alongside := bool(selection.built_in and spec.name)):
                check()
            return _pytest(command, environment, check if alongside else None)

    def run_or_reuse(self, record: Path, memory: reuse.RecordCache) -> Ran:
        key = self._fingerprint()
        if memory.fetch(key, record, self._rerun):
            _say(self.spec, "nothing that it depends on has changed, so its last record is reused")
            return Ran(reused=True)
        exit_code = self.run(record)
        if self._fingerprint() == key:  # Nobody edited a file meanwhile.
            memory.keep(key, record)
        return Ran(exit_code)

    def _rerun(self, cases: set[str]) -> Record:
        _say(self.spec, f"checking that {len(cases)} of its cases are still skipped")
        with tempfile.TemporaryDirectory() as folder:
            listed, record = Path(folder, "cases.json"), Path(folder, "skipped.jsonl")
            listed.write_text(json.dumps(sorted(cases)))
            record_without_cases(record, self.spec.label, self.settings.arch)
            self.run(record, f"{ONLY}={listed}", OFF)
            return read_record(record)

    def _fingerprint(self) -> str | None:
        spec, manifest, settings = self.spec, self.manifest, self.settings
        built = (spec.label, spec.arguments, manifest.recipe, manifest.origins, settings.arch)
        without = settings.not_sources | {path.resolve() for path in settings.unread}
        args = [*settings.mode.pytest_args, *self.selection.args]
        arguments = ((built, settings.share), _sites(self.env), args, self.environment, without)
        return reuse.fingerprint(*arguments, built_in=self.selection.built_in)


def _prepare(
    env: Env, spec: Spec, selection: Selection, settings: Settings
) -> tuple[Manifest, dict[str, str]]:
    """The built env, and the environment of its processes."""

    def say(text: str) -> None:
        _say(spec, text)

    has_gpu, toolchain = find_device() is not None, spec.toolchain
    if settings.require is Require.RUN and not has_gpu:
        raise MachineError("a run on a GPU is required, and no GPU is visible")
    host = find_base_python(settings.shared.absolute(), for_gpu=has_gpu, say=say)
    tools = toolchain.provide_tools(spec.factors, settings.shared.absolute(), say)
    manifest = read_manifest(env.prefix) if spec.built else None
    manifest = manifest or ensure_env(
        env,
        spec,
        host,
        companions_of(toolchain) if selection.built_in else (),
        say,
        recreate=settings.recreate,
        libraries=tools.libraries,
        environment=tools.environment,
        outputs=settings.not_sources,
    )
    environment = {**os.environ, **tools.environment}
    environment |= toolchain.site_environment(env.site, manifest.toolchain)
    for each in TOOLCHAINS.values():  # Pins can move more than one.
        environment |= each.cache_environment(env.caches)
    environment["VIRTUAL_ENV"] = str(env.prefix)
    write_scripts(env.scripts, env.python, host, env.mirrors)
    programs = [str(env.python.parent), str(env.scripts), *os.get_exec_path(environment)]
    environment["PATH"] = os.pathsep.join(programs)
    if selection.built_in:
        environment["OMP_NUM_THREADS"] = "1"  # There is a worker for every core already.
        # They use one stream, and a context with one queue takes half the time to make and end.
        environment.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    return manifest, environment


def _check(
    env: Env, spec: Spec, python: list[str], environment: Mapping[str, str], manifest: Manifest
) -> None:
    """A lock may list a toolchain's libraries one by one. Then the import says which they are."""
    pinned = manifest.toolchain
    try:
        found = verify(python, environment, pinned, any_libraries=not (spec.name or spec.factors))
    except EnvFailure as failure:
        ours = pins_of(spec.toolchain, Version(pinned.version), ())
        if spec.name or not failure.toolchain or not ours:
            raise
        headline, *rest = str(failure).splitlines()
        lines = [headline, f"This release is known to import with {' '.join(ours)}.", *rest]
        raise EnvFailure(failure.outcome, "\n".join(lines), pinned) from None
    if found != pinned:
        write_manifest(env.prefix, replace(manifest, toolchain=found))
    _say(spec, f"imported {found}, as pinned")


def _pytest(
    command: list[str], environment: dict[str, str], check: Callable[[], None] | None
) -> int:
    """pytest has a session of its own, so that it gets each Ctrl-C once, from here.

    It starts during the `check`, which takes a whole import, and collects only after that.
    """
    theirs, ours = os.pipe()
    environment = environment | ({AFTER: str(theirs)} if check else {})
    with (
        os.fdopen(theirs),
        os.fdopen(ours, "wb", buffering=0) as word,
        subprocess.Popen(
            command,
            env=environment,
            start_new_session=True,
            preexec_fn=lifetime.die_with_parent,
            pass_fds=[theirs] if check else [],
        ) as process,
    ):
        try:
            if check:
                check()
                word.write(b".")
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        try:
            return process.wait()
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGINT)
            process.wait()
            raise


def _lock(env: Env, name: Spec) -> FileLock:
    """Held for the whole run: another run must not rebuild the env under this one."""
    env.folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(env.folder / "lock")
    try:
        lock.acquire(blocking=False)
        lock.release()
    except Timeout:
        _say(name, "waiting for another run of this env")
    return lock


def _sites(env: Env) -> list[Path]:
    return [*env.prefix.glob("lib/python*/site-packages"), *sorted(env.mirrors.glob("*"))]


def _packages(env: Env) -> dict[str, str]:
    return installed_packages([str(folder) for folder in _sites(env)])


def _say(name: Spec, text: str) -> None:
    print(f"{name}: {text}", flush=True)
