"""Finds the CUDA toolkits of this machine, and the toolkit that this process builds with."""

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
    #: The version of nvcc, such as 12.4.131.
    version: str
    #: A digest of the host compiler's exact version.
    host: str
    #: None if this machine has only cached builds, and not the toolkit that made them.
    home: str | None = None

    @property
    def release(self) -> str:
        """The major and minor version, such as 12.4."""
        return self.version.rpartition(".")[0]

    @property
    def name(self) -> str:
        """A name that is equal on all machines whose builds would be equal."""
        return f"nvcc-{self.version}-{platform.machine()}-{self.host}"

    @classmethod
    def named(cls, name: str) -> "Toolkit | None":
        match = re.fullmatch(rf"nvcc-(\d+\.\d+\.\d+)-{platform.machine()}-(\w+)", name)
        return cls(match[1], match[2]) if match else None

    def environment(self) -> dict[str, str]:
        """The variables that make a process use this toolkit, in our builds and its own."""
        variables = {_CHOSEN: json.dumps(schema.dump(self))}
        if self.home:
            path = os.pathsep.join([f"{self.home}/bin", *os.get_exec_path()])
            variables |= {"CUDA_HOME": self.home, "PATH": path}
        return variables


def host_compiler() -> str | None:
    return shutil.which(os.environ.get("NVCC_CCBIN", "g++"))


def nvcc_version(nvcc: str | Path | None) -> str | None:
    found = re.search(r"release [\d.]+, V([\d.]+)", _output(nvcc, "--version") if nvcc else "")
    return found[1] if found else None


def probe(nvcc: Path) -> Toolkit | None:
    """The toolkit of this nvcc. None if nvcc does not run, or has no host compiler."""
    if not (host := host_compiler()) or not os.access(nvcc, os.X_OK):
        return None
    version = nvcc_version(nvcc)
    # The nvcc on a PATH is often a link or a script, so it is asked where it lives.
    here = re.search(r"_HERE_=(.+)", _output(nvcc, "-ccbin", host, "--dryrun", "-E", "none.cu"))
    if not (version and here):
        return None
    banner = _output(host, "--version").partition("\n")[0]
    digest = hashlib.sha256(banner.encode()).hexdigest()[:8]
    return Toolkit(version, digest, str(Path(here[1]).parent))


def installed() -> Iterator[Toolkit]:
    """The toolkits on this machine, starting with its default."""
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
