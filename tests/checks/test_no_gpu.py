"""Unchanged tests on a simulated GPU, with the real torch and a stand-in for the CuTe DSL."""

import pytest

from kernelgate.records import read_record
from kernelgate.records.outcomes import Outcome
from support.dsl import write_dsl
from support.project import Project

TENSORS = """
import copy, threading, pytest, torch

def test_placement():
    x, c = torch.randn(4, 4, device="cuda"), torch.ones(3)
    on_gpu = [x, x[0], (x * 2).sum(), x.half(), x.new_zeros(2), torch.empty_like(x), c.cuda(),
        c.to(x), c.to(0), torch.tensor([1], device="cuda"), torch.as_tensor([1], device=x.device),
        torch.arange(3, device=0), torch.linspace(0, 1, 2, device="cuda"), copy.deepcopy(x)]
    assert [each.device for each in on_gpu] == [torch.device("cuda:0")] * len(on_gpu)
    on_cpu = [c, x.cpu(), x.to("cpu"), torch.zeros_like(x, device="cpu"), c.pin_memory()]
    assert not any(each.is_cuda for each in on_cpu)
    assert x.to("cuda") is x and x.cuda() is x and x.cpu().numpy().shape == (4, 4)

def test_the_dsl_asks_the_same_device():
    from types import SimpleNamespace
    from cutlass.base_dsl.runtime import cuda
    attribute = SimpleNamespace(name="CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR")
    assert cuda.get_device_attribute(attribute) == 233472
    assert cuda.get_compute_capability_major_minor() == (9, 0)

def test_default_device():
    with torch.device("cuda"):
        assert torch.tensor([1]).is_cuda and torch.nn.Linear(2, 2).weight.is_cuda
        assert torch.ones(2).cpu().is_cpu and torch.ones(2, device="cpu").is_cpu

def test_modules_and_autograd():
    x, layer = torch.randn(4, 4, device="cuda", requires_grad=True), torch.nn.Linear(4, 4).cuda()
    with torch.autocast("cuda", dtype=torch.bfloat16):
        assert (y := layer(x)).dtype == torch.bfloat16
    y.sum().backward()
    assert x.grad.is_cuda and layer.weight.grad.is_cuda and not layer.cpu().weight.is_cuda

def test_threads():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(torch.ones(2, device="cuda").is_cuda))
    thread.start(), thread.join()
    assert seen == [True]

def test_torchscript():
    @torch.jit.script
    def add(x: torch.Tensor): return x + torch.zeros(2) + torch.tensor([1.0, 2.0])
    assert add(torch.ones(2)).sum() == 5

def test_device():
    assert torch.cuda.is_available() and torch.version.cuda
    assert torch.cuda.get_device_capability() == (9, 0)
    torch.randn(3, device="cuda", generator=torch.Generator(device="cuda").manual_seed(1))

def test_large_values(): assert 0.9 < torch.randn(512, 512, device="cuda").std() < 1.1
"""

CASES = """
import subprocess, sys, unittest, numpy.testing, pytest, torch, cutlass

def launch(arch="sm_90a"):
    out = torch.empty(4, device="cuda")
    cutlass.compile(lambda out: 1 / 0, arch)(out)
    return out
def refused(): cutlass.compile(arch="planted")
def assert_ones(x): raise AssertionError
def check_ones(x): raise AssertionError

class Function(torch.autograd.Function):
    forward = staticmethod(lambda context, x: launch())
    backward = staticmethod(lambda context, gradient: launch("sm_80"))

@torch.library.custom_op("a::op", mutates_args=(), device_types="cuda")
def op(x: torch.Tensor) -> torch.Tensor: return launch() if x.is_cuda else x

@pytest.fixture(scope="module")
def shared(): return launch()

def test_checks_before_backward():
    y = Function.apply(torch.ones(4, device="cuda", requires_grad=True))
    assert y[0] == 1
    assert_ones(y), check_ones(y)
    torch.testing.assert_close(y, y + 1)
    numpy.testing.assert_allclose(y.detach().cpu(), 1)
    y.sum().backward()
def test_custom_op(): op(torch.ones(4, device="cuda"))
def test_huge_reference():
    a = torch.randn(2**16, 2**14, device="cuda")
    assert (a.T @ a).shape == (2**14, 2**14)
    launch()
def test_operation_of_a_gpu():
    a, total = torch.ones(2, 2, device="cuda").half(), torch.ones(2, 2, device="cuda")
    torch.addmm(total, a, a, out_dtype=torch.float32, out=total)
    launch({torch.float32: "sm_90a"}[torch.addmm(total, a, a, out_dtype=torch.float32).dtype])
@pytest.mark.parametrize("turn", "ab")
def test_shared_fixture(shared, turn): assert shared[0] == 1
def test_subprocess():
    subprocess.run([sys.executable, "-c", "import test_cases; test_cases.launch()"], check=True)
@pytest.mark.xfail(strict=True)
def test_expected_to_fail(): assert launch()[0] == 1
def test_subtests(subtests):
    with subtests.test("first"): assert launch()[0] == 1
class TestUnit(unittest.TestCase):
    def test_unittest(self):
        self.assertEqual(launch()[0], 1)
        launch("sm_80")
def test_explicit_failures():
    import helpers
    if launch()[0] != 1: pytest.fail("differs")
    helpers.check_values()
    launch("sm_80")
def test_reports_an_error():
    try: launch().absent
    except AttributeError: pytest.fail("no such attribute")
def test_failed_by_a_plugin():
    import helpers
    launch(), helpers.time_out()
def test_does_not_raise():
    with pytest.raises(ValueError): launch()
def test_stops(): 1 // int(launch()[0])
def test_compiled_by_torch(): torch.compile(lambda x: launch())(torch.ones(2))

def test_wrong_before_its_launch():
    assert torch.ones(2, device="cuda").sum() == 3
    launch()
def test_wrong_without_a_launch(): assert torch.randn(512, 512, device="cuda").std() < 0.1
def test_wrong_on_the_cpu(): assert torch.ones(2).sum() == 3, "differs on the CPU"
def test_fails_before_its_launch(): pytest.fail("wrong"), launch()
def test_fails_without_a_launch():
    if torch.randn(512, 512, device="cuda").std() > 0.1: pytest.fail("wrong")
def test_too_large_to_check():
    a = torch.randn(4096, 4096, device="cuda")
    assert (a @ a).std() < 0.1
def test_swallows():
    try: refused()
    except KeyError: launch()
def test_skips():
    try: refused()
    except KeyError: pytest.skip("unsupported")
def test_fails_for_a_refusal():
    launch()
    try: refused()
    except KeyError: pass
    pytest.fail("not built")
def test_refused_after_a_launch(): launch(), refused()
def test_expects_a_refusal():
    with pytest.raises(KeyError): refused()
def test_tuned():
    import autotuner
    autotuner.tune(refused, launch)
"""

HELPERS = """
from pytest import fail
def check_values(): fail("differs")
def time_out(): fail("out of time")
"""

AUTOTUNER = """
def tune(*configurations):
    for each in configurations:
        try: each()
        except KeyError: pass
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("no_gpu"), {"KERNELGATE_NO_GPU": "1"})
    write_dsl(project.root)
    project.write(test_tensors=TENSORS, test_cases=CASES, autotuner=AUTOTUNER, helpers=HELPERS)
    project.pytest(preload="torch")
    return {c.id.rpartition("::")[2]: c for c in read_record(project.root / "run.jsonl").cases}


def ends_as(cases, outcome):
    return {name.removeprefix("test_") for name, case in cases.items() if case.outcome is outcome}


def test_a_case_passes_only_if_it_launches_nothing(cases):
    tensors = {name for name, case in cases.items() if case.id.startswith("test_tensors")}
    assert len(tensors) == 8
    expected = {name.removeprefix("test_") for name in tensors} | {"expects_a_refusal"}
    assert ends_as(cases, Outcome.PASSED) == expected


def test_assertions_hold_until_a_launch_is_skipped(cases):
    wrong = {"wrong_before_its_launch", "wrong_without_a_launch", "wrong_on_the_cpu"}
    wrong |= {"fails_before_its_launch", "fails_without_a_launch"}
    assert ends_as(cases, Outcome.WRONG) == wrong
    assert ends_as(cases, Outcome.SKIPPED) == {"too_large_to_check"}


def test_no_compile_error_is_swallowed(cases):
    refused = {"swallows", "skips", "fails_for_a_refusal", "refused_after_a_launch"}
    assert ends_as(cases, Outcome.COMPILE_ERROR) == refused
    assert cases["test_tuned"].simulation.rejected == ("KeyError: 'planted'",)


def test_every_other_case_is_followed_to_its_last_kernel(cases):
    compiled = {f"test_{name}" for name in ends_as(cases, Outcome.COMPILED)}
    others = (Outcome.PASSED, Outcome.WRONG, Outcome.SKIPPED, Outcome.COMPILE_ERROR)
    assert compiled == {name for name, case in cases.items() if case.outcome not in others}
    usages = {n: cases[n].toolchains["cutlass-dsl"] for n in compiled if not cases[n].subtest_of}
    assert all(each.skipped and not each.launched for each in usages.values())
    one = usages["test_custom_op"].called
    two = {name for name, usage in usages.items() if usage.called > one}
    assert two == {"test_checks_before_backward", "test_unittest", "test_explicit_failures"}


def test_a_case_says_what_could_not_be_followed(cases):
    noted = {name: case.simulation for name, case in cases.items() if case.simulation}
    stops = {
        "test_stops",
        "test_reports_an_error",
        "test_failed_by_a_plugin",
        "test_does_not_raise",
    }
    assert noted.keys() == stops | {"test_compiled_by_torch", "test_tuned"}
    assert all(noted[name].stopped for name in stops)
    line = CASES.splitlines().index("def test_stops(): 1 // int(launch()[0])") + 1
    assert noted["test_stops"].stopped.startswith(f"./test_cases.py:{line}: ZeroDivisionError")
    assert noted["test_compiled_by_torch"].unseen == ("torch.compile",)


def test_the_target_decides_the_gpu_and_its_limits(project):
    del project.env["PYTEST_ADDOPTS"]
    project.write(
        conftest="import torch; assert torch.cuda.device_count() == 1",
        test_a="""
        import pytest, torch
        from kernelgate.case import hooks
        from kernelgate.records.model import KernelFacts
        def test_gpu(): assert torch.cuda.get_device_capability() == (8, 6)
        @pytest.mark.parametrize("kib", [99, 100])
        def test_shared(kib):
            facts = KernelFacts("k", shared=1024, dynamic_shared=(kib - 1) * 1024, digest="0")
            hooks.launch(hooks.Kernel("triton", (facts,), "0"), print)
        """,
    )
    project.pytest("--kernelgate-arch=sm_86", "-n1", preload="torch")
    assert project.outcomes == {
        "test_gpu": Outcome.PASSED,
        "test_shared[99]": Outcome.COMPILED,
        "test_shared[100]": Outcome.FAULT,
    }
    assert "needs 102400 bytes of shared memory" in project.case("test_shared[100]").message
