"""One env from start to finish: build it, check it, and run pytest in it."""

import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from kernelgate import lifetime
from kernelgate.envs.build import PACKAGE, Env, provide
from kernelgate.envs.failure import EnvFailure, record_without_cases
from kernelgate.envs.host import find_host
from kernelgate.envs.identify import verify
from kernelgate.envs.names import EnvName
from kernelgate.envs.pins import companions_of
from kernelgate.envs.selection import Selection
from kernelgate.errors import MachineError
from kernelgate.known_issues import explain, read_known_issues
from kernelgate.machine import find_device
from kernelgate.outcomes import Outcome, Require
from kernelgate.provenance import installed_packages
from kernelgate.records import read_record


@dataclass(frozen=True)
class Settings:
    #: Where records go.
    results: Path
    #: Where envs are built.
    envs: Path
    #: Where the one copy of torch goes, if the machine has none.
    shared: Path
    arch: str | None = None
    require: Require = Require.COMPILE
    recreate: bool = False


def run_env(name: EnvName, selection: Selection, settings: Settings) -> bool:
    """Write `ENV.jsonl`, and say whether the run is green. Ctrl-C is raised once pytest is done."""
    record = settings.results / f"{name}.jsonl"
    # From here on, an earlier run's record cannot be mistaken for this one's.
    record_without_cases(record, str(name), settings.arch)
    # A user's own tests do not get the companions, which would move their pins.
    env = Env(settings.envs.absolute() / f"{name}{'+suites' if selection.built_in else ''}")
    try:
        with _lock(env, name):
            return _run(env, name, selection, settings, record)
    except EnvFailure as error:
        failure = error
    except (MachineError, OSError) as error:
        failure = EnvFailure(Outcome.MACHINE_ERROR, str(error))
    record_without_cases(record, str(name), settings.arch, failure, _packages(env))
    _say(name, f"{failure.outcome}: {failure}")
    # The known issues excuse the matrix, never a user's own tests that did not run.
    return selection.built_in and _is_known(name, record, settings)


def _is_known(name: EnvName, record: Path, settings: Settings) -> bool:
    """Whether a known issue explains why the env is broken, which keeps the run green."""
    written = read_record(record)
    issue = written.broken and explain(read_known_issues(), written.broken, written.run.toolchain)
    if not issue:
        return False
    _say(name, f"known issue: {issue.title}")
    if settings.require is Require.RUN:
        _say(name, "not green: a run on a GPU is required, and no case passed on one")
    return settings.require is not Require.RUN


def _run(env: Env, name: EnvName, selection: Selection, settings: Settings, record: Path) -> bool:
    def say(text: str) -> None:
        _say(name, text)

    has_gpu = find_device() is not None
    if settings.require is Require.RUN and not has_gpu:
        raise MachineError("a run on a GPU is required, and no GPU is visible")
    host = find_host(settings.shared.absolute(), for_gpu=has_gpu, say=say)
    companions = companions_of(name.toolchain) if selection.built_in else ()
    tools = name.toolchain.provide_tools(name.factors, settings.shared.absolute(), say)
    manifest = provide(
        env, name, host, companions, say, recreate=settings.recreate, libraries=tools.libraries
    )
    variables = {
        **tools.environment,
        **name.toolchain.site_environment(env.site, manifest.toolchain),
    }
    environment = _environment(env, name, variables, built_in=selection.built_in)
    python = [str(env.python), *(["-P"] if selection.built_in else [])]
    verify(python, environment, manifest.toolchain)
    say(f"imported {manifest.toolchain}, as pinned")
    command = [*python, "-m", "pytest", f"--kernelgate={record}"]
    command += [f"--kernelgate-require={settings.require}"]
    command += [f"--kernelgate-arch={settings.arch}"] if settings.arch else []
    command += selection.pytest_args(name.toolchain, env.site / PACKAGE.name, env.caches / "pytest")
    return _pytest(command, environment) == 0


def _environment(
    env: Env, name: EnvName, variables: dict[str, str], *, built_in: bool
) -> dict[str, str]:
    environment = dict(os.environ) | variables | name.toolchain.cache_environment(env.caches)
    environment["VIRTUAL_ENV"] = str(env.prefix)
    environment["PATH"] = os.pathsep.join([str(env.python.parent), *os.get_exec_path(environment)])
    if built_in:
        environment["OMP_NUM_THREADS"] = "1"  # There is a worker for every core already.
    return environment


def _pytest(command: list[str], environment: dict[str, str]) -> int:
    """pytest has a session of its own, so that it gets each Ctrl-C once, from here."""
    with subprocess.Popen(
        command, env=environment, start_new_session=True, preexec_fn=lifetime.die_with_parent
    ) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGINT)
            process.wait()
            raise


def _lock(env: Env, name: EnvName) -> FileLock:
    """Held for the whole run: another run must not rebuild the env under this one."""
    env.folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(env.folder / "lock")
    try:
        lock.acquire(blocking=False)
        lock.release()
    except Timeout:
        _say(name, "waiting for another run of this env")
    return lock


def _packages(env: Env) -> dict[str, str]:
    folders = [*env.prefix.glob("lib/python*/site-packages"), *sorted(env.mirrors.glob("*"))]
    return installed_packages([str(folder) for folder in folders])


def _say(name: EnvName, text: str) -> None:
    print(f"{name}: {text}", flush=True)
