"""A stand-in for compute-sanitizer, which replays what the real one wrote.

sanitizer_logs/TOOL.txt is the log of version 2025.3 on an H200, for the canary, the canary, a
clean kernel, that tool's kernel in sanitizer_kernels.cu, and the canary. torch.txt is one report
of initcheck on the sum of a bf16 matrix product.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kernelgate.checks.sanitizer.canary import NAME
from support import fake_driver as driver

LOGS = Path(__file__).with_name("sanitizer_logs")

# Like the real one, it is the parent of the command. It writes late, and in the middle of lines.
PROGRAM = """
import os, subprocess, sys, time

flags = dict(arg.split("=", 1) for arg in sys.argv[1:] if arg.startswith("--"))
command = [arg for arg in sys.argv[1:] if not arg.startswith("--")]
spool = os.environ["SPOOL"] = flags["--log-file"] + ".spool"
with open(flags["--log-file"], "wb", 0) as log, open(spool, "w+b", 0) as queued:
    log.write(b"========= COMPUTE-SANITIZER\\n")
    target = subprocess.Popen(command, close_fds=False)
    while target.poll() is None:
        log.write(queued.read(100))
        time.sleep(0.005)
"""

# The only kernel that is launched through the driver's own call is the canary.
CANARY = r"""
#include <stdio.h>

int cuCtxPushCurrent_v2(void) { return 0; }
int cuCtxPopCurrent_v2(void) { return 0; }
int cuModuleLoadData(void) { return 0; }
int cuModuleGetFunction(void) { return 0; }
int cuMemAlloc_v2(void) { return 0; }
int cuLaunchKernel(void) {
    FILE *spool = fopen(getenv("SPOOL"), "a");
    fputs(getenv("CANARY_REPORT"), spool);
    return fclose(spool);
}
"""

MODULE = """
import os
from fake_gpu import launch

def launch_planted():
    launch()
    with open(os.environ["SPOOL"], "a") as spool:
        spool.write(os.environ["PLANTED_REPORTS"])
"""


def replay(project, tool):
    end = "========= \n"
    _, text = (LOGS / f"{tool}.txt").read_text().split("\n", 1)
    reports = [report + end for report in text.split(end)[:-1]]
    project.env["CANARY_REPORT"] = reports[0]
    project.env["PLANTED_REPORTS"] = "".join(report for report in reports if NAME not in report)


@pytest.fixture
def fake_sanitizer(project, tmp_path):
    """The project gets a GPU, the program, and a module `planted` to set it off with."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library, program = tmp_path / "libcuda.so.1", tmp_path / "compute-sanitizer"
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", library]
    subprocess.run(command, input=driver.SOURCE + CANARY, text=True, check=True)
    program.write_text(f"#!{sys.executable}\n{PROGRAM}")
    program.chmod(0o755)
    project.env["PATH"] = os.pathsep.join([str(tmp_path), *os.get_exec_path()])
    project.env["LD_LIBRARY_PATH"] = str(tmp_path)
    del project.env["CUDA_VISIBLE_DEVICES"]
    project.write(fake_gpu=driver.MODULE, planted=MODULE)
    replay(project, "memcheck")
    return program
