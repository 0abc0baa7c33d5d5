"""The Triton suites' launcher, with the real Triton and no GPU."""

from importlib.util import find_spec

import pytest

from kernelgate.records.outcomes import Outcome

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")

SCATTER = "from kernelgate.suites.language.triton_probes.test_atomics import test_no_addend_is_lost"
FREED = """
import gc, torch, triton, triton.language as tl

@triton.jit
def fill(out): tl.store(out, 1.0)

def test_freed():
    fill[(1,)](torch.empty(1, device="cuda"))
    fill.device_caches.clear()
    gc.collect()
"""


def test_the_interpreter_tells_a_kernel_from_its_mutant(project):
    project.env["TRITON_INTERPRET"] = "1"
    project.write(test_it=SCATTER)
    project.pytest("--kernelgate-arch=cpu", preload="torch")
    assert list(project.outcomes.values()) == [Outcome.PASSED, Outcome.WRONG]


def test_kernels_compile_and_are_freed_with_no_gpu(project, tmp_path):
    """From 3.8 on, Triton unloads a freed kernel, and an error there fails a strict project."""
    project.env["TRITON_CACHE_DIR"] = str(tmp_path / "triton")
    project.write(test_it=SCATTER, test_plain=FREED)
    strict = "error::pytest.PytestUnraisableExceptionWarning"
    project.pytest("-o", "kernelgate_simulate=true", "-W", strict, preload="torch")
    assert list(project.outcomes.values()) == [Outcome.COMPILED] * 3
    assert all(case.code for case in project.record.cases)
