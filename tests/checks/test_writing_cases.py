"""The `gpu` fixture without a GPU, mutants, and known issues, as a suite sees them."""

from xml.etree import ElementTree

import pytest

from support import planted_launches

BUILDS = """
import os, torch
from kernelgate.testing import assert_exact, for_arch, provoked, unsupported

def kernel(broken=False):
    assert not broken, "planted"
    with open("builds", "a") as log: print(os.environ["CUTE_DSL_ARCH"], file=log)
    return print

def test_launches(gpu):
    y = gpu.output(4)
    gpu.launch(gpu.build(kernel), gpu.input(torch.ones(4)), y)
    assert_exact(y, torch.ones(4))

@provoked("on purpose")
def test_only_builds(gpu): gpu.build(kernel)

def test_calls_a_library(gpu): gpu.call(lambda x: x.is_cuda or 1 / 0, gpu.input(torch.ones(4)))

def test_lacks_a_feature(gpu): unsupported("too old")

@for_arch("sm_100a")
def test_blackwell(gpu): gpu.build(kernel)

def test_bad_build(gpu): gpu.build(kernel, broken=True)

def test_bad_launch_without_build(gpu): gpu.launch(print)
"""


def test_without_a_gpu_nothing_is_passed(project):
    project.write(test_a=BUILDS)
    done = project.pytest("--junitxml=junit.xml", preload="torch")
    assert project.outcomes == {
        "test_launches": "compiled",
        "test_only_builds": "compiled",
        "test_calls_a_library": "compiled",
        "test_lacks_a_feature": "unsupported",
        "test_blackwell": "compiled",
        "test_bad_build": "compile-error",
        "test_bad_launch_without_build": "error",
    }
    assert "compiled, not run" in done.stdout
    assert " passed" not in done.stdout
    assert (project.root / "builds").read_text().split() == ["sm_90a", "sm_100a"]
    assert project.case("test_blackwell").target == "sm_100a"
    assert project.case("test_only_builds").provoked == "on purpose"
    assert all(len(case) for case in ElementTree.parse(project.root / "junit.xml").iter("testcase"))


def test_compiled_is_green_unless_a_run_is_required(project):
    project.write(test_a=BUILDS)
    only = "test_a.py::test_launches"
    assert project.pytest(only, "--kernelgate-arch=sm_100", preload="torch").returncode == 0
    assert project.case("test_launches").target == "sm_100a"
    assert project.pytest(only, "--kernelgate-require=run", preload="torch").returncode == 1


def test_plain_pytest_skips_what_it_could_only_compile(project):
    project.write(test_a=BUILDS)
    project.env["CUTE_DSL_ARCH"] = "sm_90a"
    assert "2 skipped" in project.run("pytest", "-k", "launches or only_builds").stdout


def test_guarded_launches_on_the_cpu(project):
    project.write(test_a=planted_launches.SOURCE)
    done = project.pytest("--kernelgate-arch=cpu", "--kernelgate-seed=3", preload="torch")
    assert project.outcomes == planted_launches.expected(unmapped="crash")
    failed = project.case("test_copy[unwritten]")
    assert "output 1 (shape [7]) is not written at [0]" in failed.message
    assert failed.rerun.endswith("--kernelgate-seed=3 'test_a.py::test_copy[unwritten]'")
    assert failed.rerun in done.stdout
    assert "is not written at [0]" in project.case("test_unwritten[bool]").message
    assert project.case("test_padded_rows[writes_input]").headline.endswith("at [2, 1]")


def test_a_pass_on_the_cpu_is_not_a_run_on_a_gpu(project):
    project.write(
        test_a="from kernelgate.case.marks import *\n@for_arch('cpu')\ndef test_a(): pass"
    )
    done = project.pytest("--kernelgate-require=run")
    assert done.returncode == 1
    assert "for cpu: 1 passed" in done.stdout


def test_inputs_follow_the_seed_alone_and_a_build_for_the_cpu_is_no_pass(project):
    project.write(
        test_a="""
        import torch
        def test_draws(gpu): print(torch.rand(1), file=open("log", "a"))
        def test_builds(gpu): gpu.build(dict)
        """
    )
    for seed in (0, 0, 1):
        project.pytest("--kernelgate-arch=cpu", f"--kernelgate-seed={seed}", preload="torch")
    assert project.outcomes["test_builds"] == "compiled"
    first, same, other = (project.root / "log").read_text().splitlines()
    assert first == same != other


MUTANTS = """
import os
from kernelgate.case.marks import mutants
from kernelgate.case.phases import phase

@mutants(caught="wrong", dies="crash", survives="wrong", otherwise="hang", unbuilt="wrong")
def test_a(mutant):
    with phase("compile"): assert mutant != "unbuilt"
    if mutant == "dies": os.abort()
    assert mutant in (None, "survives")
"""


@pytest.mark.parametrize(
    ("selection", "code", "summary"),
    [
        ("none or caught or dies", 0, "2 caught"),
        ("none or survives", 1, "1 not caught"),
        ("none or otherwise", 1, "1 not caught"),
        ("none or unbuilt", 1, "1 not caught"),
        ("caught", 5, "1 not judged"),
    ],
)
def test_a_mutant_must_give_its_outcome_beside_a_passing_twin(project, selection, code, summary):
    project.write(test_a=MUTANTS)
    done = project.pytest("-k", selection)
    assert done.returncode == code
    assert f"mutants (planted bugs): {summary}\n" in done.stdout
    assert len(project.record.cases) == ("none" in selection)


REPEATED = "visits[0, 0, 0]: got 8, want 1 (18 of 36 wrong)"


@pytest.mark.parametrize(
    ("version", "body", "code", "message"),
    [
        ("4.7.1", f"assert False, '{REPEATED}'", 0, "known issue (1 wrong)"),
        ("4.7.1", "assert False, 'got 2, want 1'", 1, "new (1 wrong): AssertionError: got 2"),
        ("4.7.2", f"assert False, '{REPEATED}'", 1, "like a known issue of 4.7.1, not confirmed"),
        ("4.7.1", "pass", 0, "known issue fixed"),
    ],
)
def test_a_known_issue_keeps_only_its_own_failure_green(project, version, body, code, message):
    installed = project.root / f"nvidia_cutlass_dsl-{version}.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text(f"Name: nvidia-cutlass-dsl\nVersion: {version}\n")
    project.write(
        suites__flash_attention_4__test_b24_scheduler=f"""
        def test_as_released(): pass
        def test_provoked_by_opt_in(): {body}
        """
    )
    done = project.pytest()
    assert done.returncode == code
    assert message in done.stdout
    assert project.outcomes["test_provoked_by_opt_in"] == ("passed" if body == "pass" else "wrong")
