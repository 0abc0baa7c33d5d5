"""Gets an env its toolkit: an installed one, one from conda-forge, or else its cached builds."""

import shutil
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock
from packaging.version import Version

from kernelgate.errors import MachineError
from kernelgate.machine import lifetime
from kernelgate.machine.toolkit import Toolkit, host_compiler, installed, probe

#: The release to install if the env names none. Every driver since CUDA 12 runs it.
DEFAULT_RELEASE = "12.9"

# PyPI is no source: its CUDA 12 wheel of nvcc holds only ptxas.
_PACKAGES = (
    "cuda-nvcc-tools",
    "cuda-nvcc-dev_linux-64",
    "cuda-nvvm-impl",
    "cuda-cudart-dev",
    "cuda-cudart-static",
    "cuda-cccl",
)


def supply(release: str | None, shared: Path, builds: Path, say: Callable[[str], None]) -> Toolkit:
    """Find a toolkit of `release` (like 12.4; None for any), or install one under `shared`."""

    def fitting(toolkits: Iterable[Toolkit | None]) -> Iterable[Toolkit]:
        return (each for each in toolkits if each and release in (None, each.release))

    for toolkit in fitting(installed()):
        return toolkit
    try:
        return _from_conda_forge(release or DEFAULT_RELEASE, shared, say)
    except MachineError:
        cached = list(fitting(Toolkit.named(path.name) for path in sorted(builds.glob("nvcc-*"))))
        if not cached:
            raise
    toolkit = max(cached, key=lambda each: Version(each.version))
    say(f"there is no compiler here, so only the cached builds of {toolkit.name} can be used")
    return toolkit


def _from_conda_forge(release: str, shared: Path, say: Callable[[str], None]) -> Toolkit:
    if not host_compiler():
        raise MachineError("nvcc needs a C++ compiler: install g++, or name one in NVCC_CCBIN")
    prefix = shared / f"cuda-{release}"
    complete, nvcc = prefix / "complete", prefix / "bin" / "nvcc"
    shared.mkdir(parents=True, exist_ok=True)
    with FileLock(shared / f"cuda-{release}.lock"):
        if not (complete.exists() and nvcc.exists()):
            _install(release, prefix, say)
            complete.touch()
    if not (toolkit := probe(nvcc)):
        raise MachineError(f"the nvcc of CUDA {release} from conda-forge does not run")
    return toolkit


def _install(release: str, prefix: Path, say: Callable[[str], None]) -> None:
    if not (micromamba := shutil.which("micromamba")):
        raise MachineError(
            f"found no CUDA toolkit {release}. Put micromamba on the PATH, to have it installed "
            "from conda-forge; or install it yourself, and set CUDA_HOME to its folder"
        )
    say(f"installing CUDA {release} from conda-forge")
    shutil.rmtree(prefix, ignore_errors=True)
    command = [micromamba, "create", "--yes", "--quiet", "--prefix", str(prefix)]
    command += ["--override-channels", "--channel", "conda-forge"]
    done = subprocess.run(
        [*command, f"cuda-version={release}", *_PACKAGES],
        capture_output=True,
        text=True,
        errors="replace",
        preexec_fn=lifetime.die_with_parent,
    )
    if done.returncode:
        raise MachineError(f"micromamba cannot install CUDA {release}\n{done.stderr.strip()}")
