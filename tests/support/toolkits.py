"""Stand-in CUDA toolkits, whose nvcc does what the source tells it to."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from kernelgate.machine import toolkit
from kernelgate.toolchains.nvcc import cache

NVCC = """\
#!{python}
import os, pathlib, sys, time
if "--version" in sys.argv:
    print("Cuda compilation tools, release {release}, V{release}.7")
elif "--dryrun" in sys.argv:
    print("#$ _HERE_=" + os.path.dirname(os.path.realpath(__file__)), file=sys.stderr)
else:
    with open({calls!r}, "a") as calls:
        print(*sys.argv[1:], file=calls)
    source = pathlib.Path(sys.argv[sys.argv.index("-o") - 1]).read_text()
    pathlib.Path("library.so").write_text("half")
    exec(source)
    pathlib.Path("library.so").write_text("built by {release} from " + source)
    if kernel := os.environ.get("BUILT_KERNEL"):
        pathlib.Path("library.so").write_bytes(pathlib.Path(kernel).read_bytes())
"""


@dataclass
class Toolkits:
    root: Path

    @property
    def bin(self):
        """The whole PATH."""
        return self.root / "bin"

    @property
    def calls(self):
        path = self.root / "calls"
        return path.read_text().splitlines() if path.exists() else []

    def script(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def add(self, release, *, on_path=True):
        home = self.root / f"cuda-{release}"
        fields = {"python": sys.executable, "release": release, "calls": str(self.root / "calls")}
        self.script(home / "bin" / "nvcc", NVCC.format(**fields))
        if on_path:
            (self.bin / "nvcc").unlink(missing_ok=True)
            (self.bin / "nvcc").symlink_to(home / "bin" / "nvcc")
        toolkit.current.cache_clear()
        return home


@pytest.fixture
def toolkits(tmp_path, monkeypatch):
    """Their releases are 7.x, so that no toolkit of the machine's own fits."""
    made = Toolkits(tmp_path / "toolkits")
    made.script(made.bin / "g++", "#!/bin/sh\necho g++ 1.0\n")
    (made.bin / "cp").symlink_to(shutil.which("cp"))
    monkeypatch.setenv("PATH", os.fspath(made.bin))
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path / "builds"))
    for name in ("CUDA_HOME", "CUDA_PATH", "NVCC_CCBIN"):
        monkeypatch.delenv(name, raising=False)
    yield made
    toolkit.current.cache_clear()
