"""`kernelgate fuzz`: builds an env, and runs a campaign of generated kernels in it."""

import contextlib
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from kernelgate import PACKAGE
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.identify import verify
from kernelgate.envs.private import private_folders
from kernelgate.envs.run import env_of, prepared
from kernelgate.envs.selection import Selection, check_machine
from kernelgate.envs.session import plugin_args
from kernelgate.envs.settings import Settings
from kernelgate.envs.sides import ParseContext, read_sides, to_specs
from kernelgate.errors import InputError, MachineError
from kernelgate.machine import capacity, lifetime
from kernelgate.machine.hardware import Target, find_device, gpu_environment
from kernelgate.records.outcomes import Require
from kernelgate.toolchains.watching import HOOKS

_SUITE = "suites/generated"


@dataclass(frozen=True)
class Request:
    seconds: int
    seed: int | None
    workers: int | None
    reduce: bool
    rediscover: bool
    #: The folder of a run whose failures are reduced, in place of a search.
    earlier: Path | None


def fuzz(text: str, request: Request, settings: Settings, added: Sequence[str]) -> int:
    """Return the campaign's exit code. It runs in the env, since its interpreter needs torch."""
    context = ParseContext.here(settings.cache, None)
    suite = Selection([str(PACKAGE / _SUITE)])
    (spec,) = to_specs(read_sides([text], context), [added], context, None, suite.source)
    seed: int | None = random.randrange(10**9) if request.seed is None else request.seed
    name = f"{spec.file_name}-{seed}"
    if earlier := request.earlier:
        if not (earlier / "summary.json").is_file():
            raise InputError(f"{earlier} has no summary.json, so it is not the folder of a run")
        seed, name = None, f"{spec.file_name}-from-{earlier.resolve().name}"
    workers = request.workers or capacity.workers(spec.toolchain.worker_memory)
    folder = settings.results / "fuzz" / name
    if folder.exists():
        raise InputError(
            f"{folder} has an earlier run's findings; move it, or give other --results"
        )
    check_machine(plugin_args(settings))
    device = find_device()
    target = Target.choose(settings.arch, device.arch if device else None)
    if not target.capability:
        raise InputError(f"programs are built for NVIDIA GPUs, and not for {target.arch}")
    if settings.require is Require.RUN and not target.runs:
        raise MachineError(f"a run on a GPU is required, and there is no {target.arch} GPU here")
    env = env_of(spec, suite.source, settings)
    python = [str(env.python), "-P"]
    try:
        with (
            prepared(env, spec, suite.source, settings) as (manifest, variables),
            private_folders(env.caches, settings.share) as folders,
            tempfile.TemporaryDirectory(dir=env.caches) as scratch,
        ):
            variables = variables | folders
            spec.log(f"imported {verify(spec, python, variables, manifest.toolchain)}, as pinned")
            spec.log(f"reducing {earlier}" if earlier else f"fuzzing from --seed {seed}")
            variables |= spec.toolchain.cache_environment(Path(scratch)) | {"TMPDIR": scratch}
            for hooks in HOOKS:
                variables |= hooks.target_environment(target)
            job = asdict(request) | asdict(target) | {"folder": folder, "scratch": scratch}
            job |= {"seed": seed, "workers": workers, "start": time.monotonic()}
            module = f"{PACKAGE.name}.{_SUITE.replace('/', '.')}"
            command = [*python, "-m", module, json.dumps(job, default=str)]
            return _run(command, variables | gpu_environment(target))
    except EnvFailure as failure:
        raise MachineError(f"{spec.label}: {failure}") from None


def _run(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Pass Ctrl-C and SIGTERM on, and wait until the campaign has saved what it has."""
    sys.stdout.flush()
    process = subprocess.Popen(
        command, env=variables, start_new_session=True, preexec_fn=lifetime.die_with_parent
    )
    with contextlib.ExitStack() as stack:
        for each in (signal.SIGINT, signal.SIGTERM):
            earlier = signal.signal(each, lambda number, _: process.send_signal(number))
            stack.callback(signal.signal, each, earlier)
        code = process.wait()
    return code if code >= 0 else 128 - code
