"""A CUDA toolkit with its host compiler, and the one that this process builds with."""

import functools
import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelgate.errors import MachineError
from kernelgate.records import schema

_CHOSEN = "KERNELGATE_TOOLKIT"


@dataclass(frozen=True)
class Toolkit:
    #: nvcc's, such as 12.4.131.
    version: str
    #: Stands for the host compiler's exact version.
    host: str
    #: None where this machine has only its builds.
    home: str | None = None

    @property
    def release(self) -> str:
        """Such as 12.4."""
        return self.version.rpartition(".")[0]

    @property
    def name(self) -> str:
        """The same on every machine that would build the same."""
        return f"nvcc-{self.version}-{platform.machine()}-{self.host}"

    @classmethod
    def named(cls, name: str) -> "Toolkit | None":
        match = re.fullmatch(rf"nvcc-(\d+\.\d+\.\d+)-{platform.machine()}-(\w+)", name)
        return cls(match[1], match[2]) if match else None

    def environment(self) -> dict[str, str]:
        """Makes it the toolkit of a process, for our builds and for anyone else's."""
        variables = {_CHOSEN: json.dumps(schema.dump(self))}
        if self.home:
            path = os.pathsep.join([f"{self.home}/bin", *os.get_exec_path()])
            variables |= {"CUDA_HOME": self.home, "PATH": path}
        return variables


def host_compiler() -> str | None:
    return shutil.which(os.environ.get("NVCC_CCBIN", "g++"))


def probe(nvcc: Path) -> Toolkit | None:
    """None unless it runs, and has a host compiler."""
    if not (host := host_compiler()) or not os.access(nvcc, os.X_OK):
        return None
    version = re.search(r"release [\d.]+, V([\d.]+)", _output(nvcc, "--version"))
    # The nvcc on a PATH is often a link or a script, so it is asked where it lives.
    here = re.search(r"_HERE_=(.+)", _output(nvcc, "-ccbin", host, "--dryrun", "-E", "none.cu"))
    if not (version and here):
        return None
    banner = _output(host, "--version").partition("\n")[0]
    digest = hashlib.sha256(banner.encode()).hexdigest()[:8]
    return Toolkit(version[1], digest, str(Path(here[1]).parent))


def installed() -> Iterator[Toolkit]:
    """The machine's own, starting with the one that it is set up to use."""
    homes = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH")]
    programs = [Path(home, "bin", "nvcc") for home in homes if home]
    programs += [Path(folder, "nvcc") for folder in os.get_exec_path()]
    programs += sorted(Path("/usr/local").glob("cuda*/bin/nvcc"))
    yield from filter(None, map(probe, dict.fromkeys(path.resolve() for path in programs)))


def chosen() -> Toolkit | None:
    """The toolkit of the env that this process runs in."""
    text = os.environ.get(_CHOSEN)
    return schema.load(Toolkit, json.loads(text)) if text else None


@functools.cache
def current() -> Toolkit:
    if toolkit := chosen() or next(installed(), None):
        return toolkit
    raise MachineError("found no CUDA toolkit: nvcc and g++ must be on the PATH")


def _output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return done.stdout + done.stderr
