"""Gets an env its toolkit: an installed one, one from conda-forge, or else its cached builds."""

from collections.abc import Callable, Iterable
from pathlib import Path

from packaging.version import Version

from kernelgate.errors import MachineError
from kernelgate.machine.toolkit import Toolkit, host_compiler, installed, probe
from kernelgate.toolchains import conda_forge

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
    prefix, nvcc = shared / f"cuda-{release}", Path("bin", "nvcc")
    conda_forge.ensure(
        f"CUDA toolkit {release}",
        [f"cuda-version={release}", *_PACKAGES],
        nvcc,
        prefix=prefix,
        otherwise="install it yourself, and set CUDA_HOME to its folder",
        say=say,
    )
    if not (toolkit := probe(prefix / nvcc)):
        raise MachineError(f"the nvcc of CUDA {release} from conda-forge does not run")
    return toolkit
