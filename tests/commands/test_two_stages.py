"""Both stages of a gate from its arguments to its verdict, on stand-in wheels and a fake GPU."""

import pytest

from kernelgate.records import read_record
from support.dsl import dsl_files

#: 4.8.0 changes the kernel of `moving`.
CODE = """
def fixed(): return compile(lambda: 1, arch="sm_80")()
def moving(): return compile(lambda: 1, arch={arch!r})()
"""
TESTS = """
import os, pytest

def test_fixed(): assert __import__("cutlass").fixed() == 1

@pytest.mark.parametrize("name", ["it's #1, $HOME"])
def test_moving(name): assert __import__("cutlass").moving() == 1

@pytest.mark.skipif("SECOND_GPU" not in os.environ, reason="needs two GPUs")
@pytest.mark.parametrize("n", [1, 2])
def test_two_gpus(n): pass
"""
MODULE = """
import os, pytest
if "SECOND_GPU" not in os.environ: pytest.skip("needs two GPUs", allow_module_level=True)
def test_in_module(): pass
"""
MOVING = "tests/test_a.py::test_moving[it's #1, $HOME]"


@pytest.fixture
def gate(project, wheelhouse, fake_driver, tmp_path):
    for version, arch in (("4.7.0", "sm_80"), ("4.8.0", "sm_90a")):
        files = dsl_files(version, CODE.format(arch=arch))
        wheelhouse.add("nvidia-cutlass-dsl", version, files)
    project.write(tests__test_a=TESTS, tests__test_b=MODULE)
    (project.root / "pytest.ini").write_text("[pytest]\nkernelgate_preload =\n")
    # The gate reads torch's metadata to learn whether it can use a GPU. No test imports it.
    (info := tmp_path / "site/torch-2.9.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: torch\nVersion: 2.9\n")
    (tmp_path / "site/torch").mkdir()
    (tmp_path / "site/torch/version.py").write_text("__version__, cuda = '2.9', '12.8'")
    project.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(tmp_path / "site")}
    del project.env["PYTEST_ADDOPTS"]
    driver = project.env.pop("LD_LIBRARY_PATH")

    def gate(*args, gpu):
        project.env["LD_LIBRARY_PATH"] = driver if gpu else ""
        sides = ("cutlass-dsl-4.7.0", "cutlass-dsl-4.8.0")
        done = project.run("kernelgate", "gate", *sides, *args, "--", "tests")
        assert "Traceback" not in done.stdout
        return done

    return gate


def test_the_gpu_runs_what_changed_and_what_it_no_longer_skips(project, gate):
    first = gate("--results=one", gpu=False)
    assert (first.returncode, "with `--after one`" in first.stdout) == (3, True)
    listed = (project.root / "one/gpu-cases.txt").read_text().splitlines()
    assert len(listed) == 3
    assert {MOVING, "tests/test_b.py"} < set(listed)
    assert MOVING in project.run("pytest", "@one/gpu-cases.txt", "--collect-only", "-q").stdout
    project.env["SECOND_GPU"] = "1"
    second = gate("--after=one", gpu=True)
    assert second.returncode == 0
    assert (
        "6 kernels identical and not run; 8 changed and run on the GPU in 1 case" in second.stdout
    )
    ran = read_record(project.root / "reports/local/cutlass-dsl-4.8.0.jsonl").results
    assert "tests/test_a.py::test_fixed" not in ran
    assert "tests/test_b.py::test_in_module" in ran
    assert sum("test_two_gpus" in each for each in ran) == 2
    assert gate("--after=one", gpu=False).returncode == 3
