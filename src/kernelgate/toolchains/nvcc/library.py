"""A shared library with a plain C interface, built by nvcc or found in the cache."""

import ctypes
import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelgate.case import hooks
from kernelgate.errors import MachineError
from kernelgate.machine import driver
from kernelgate.machine.hardware import DEFAULT_ARCH
from kernelgate.machine.toolkit import Toolkit, current, host_compiler
from kernelgate.toolchains.nvcc import binaries, cache, diagnostics, marker

_FLAGS = (
    *("-std=c++17", "-O3", "-DNDEBUG", "--expt-relaxed-constexpr"),
    *("-shared", "-Xcompiler=-fPIC,-fvisibility=hidden"),
    "--no-compress",  # So that the PTX can be read without the toolkit.
)
#: These variables would change a build without changing its cache key.
_UNSET = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "CPLUS_INCLUDE_PATH")
_LIBRARY = "library.so"


class BuildError(Exception):
    """A failed build. The message has the first real error, and the path of the whole log."""


@dataclass(frozen=True)
class Library:
    path: Path
    #: The toolchain whose headers it was built with.
    toolchain: str = marker.NVCC

    @property
    def ptx(self) -> str:
        return b"\n".join(re.findall(rb"\.version \d[^\0]*", self.path.read_bytes())).decode()

    def function(self, name: str, result: Any = None) -> Callable[..., Any]:
        """An `extern "C"` function with a ctypes `result`. Tensors are passed as addresses."""

        def call(*args: Any) -> Any:
            function = getattr(_load(self.path), name)
            function.restype = result
            return function(*map(_for_c, args))

        return binaries.as_launcher(call, binaries.kernel_in(self.path, self.toolchain))


def build_library(
    source: Path,
    *,
    beside: Sequence[Path] = (),
    include: Sequence[Path] = (),
    defines: Mapping[str, object] | None = None,
    arch: str = DEFAULT_ARCH,
) -> Library:
    """Build a library. nvcc sees only `source`, the files `beside` it, and `include`."""
    files = (source, *beside)
    virtual = arch.replace("sm", "compute")
    flags = [*_FLAGS, f"-gencode=arch={virtual},code=[{arch},{virtual}]"]
    flags += [f"-D{name}={value}" for name, value in sorted((defines or {}).items())]
    contents = [(file.name, cache.digest_of(file)) for file in files]
    inputs = (flags, contents, [cache.tree_digest(folder) for folder in include])
    key = f"{source.stem}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:20]}"
    toolkit = current()
    entry = cache.cache_folder() / toolkit.name / key
    log = f"{key}.log"  # A record keeps only the last part of a path.
    if not cache.is_whole(entry):
        if not toolkit.home:
            raise MachineError(f"there is no compiler here, and the build cache lacks {key}")
        cache.fill(entry, lambda into: _compile(toolkit, files, include, flags, into / log))
    if not (entry / _LIBRARY).exists():
        error = diagnostics.first_error((entry / log).read_text(errors="replace"))
        raise BuildError(f"{error}\nThe whole log is {entry / log}")
    library = Library(entry / _LIBRARY, marker.toolchain_among(include))
    if kernel := binaries.kernel_in(library.path, library.toolchain):
        hooks.compiled(kernel)
    return library


def _compile(
    toolkit: Toolkit, files: Sequence[Path], include: Sequence[Path], flags: list[str], log: Path
) -> None:
    """Write the log and, on success, the library. A failure that must not be cached raises."""
    with tempfile.TemporaryDirectory(dir=log.parent) as scratch:
        command = ["nvcc", *flags, files[0].name, "-o", _LIBRARY]
        for file in files:
            shutil.copy(file, scratch)
        for number, folder in enumerate(include):
            link = f"include{number or ''}"
            Path(scratch, link).symlink_to(folder.absolute())
            command.append(f"-I{link}")
        environment = {name: text for name, text in os.environ.items() if name not in _UNSET}
        done = subprocess.run(
            [f"{toolkit.home}/bin/nvcc", f"-ccbin={host_compiler()}", *command[1:]],
            cwd=scratch,
            env=environment | {"TMPDIR": scratch, "LC_ALL": "C"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        log.write_text(f"{' '.join(command)}\n{done.stdout}")
        if not done.returncode:
            Path(scratch, _LIBRARY).rename(log.with_name(_LIBRARY))
        elif error := diagnostics.machine_error(done.stdout):
            raise MachineError(f"nvcc cannot work on this machine: {error}")
        elif done.returncode < 0:
            raise MachineError(f"nvcc was stopped by signal {-done.returncode}")
        elif not diagnostics.first_error(done.stdout):
            raise BuildError(f"nvcc exits with {done.returncode}: {done.stdout.strip()[-2000:]}")


@functools.cache
def _load(path: Path) -> ctypes.CDLL:
    try:
        # CUTLASS 3.4 calls the driver without linking to it.
        ctypes.CDLL(driver.LIBRARY, mode=ctypes.RTLD_GLOBAL)
        return ctypes.CDLL(str(path))
    except OSError as error:
        if "undefined symbol" in str(error):
            raise
        raise MachineError(f"this machine cannot load the library: {error}") from None


def _for_c(value: Any) -> Any:
    if hasattr(value, "data_ptr"):
        return ctypes.c_void_p(value.data_ptr())
    return ctypes.c_float(value) if isinstance(value, float) else value
