"""What workers share, and how they spread over memory, GPUs and hosts."""

import pytest

from kernelgate.machine import capacity, hardware
from kernelgate.records import Case
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.runner.isolation import out_of_memory

INDEPENDENT = ("-o", "kernelgate_independent=true")
LOG_IMPORT = "with open(f'{__name__}.log', 'a') as log: log.write('x')\n"


def logged(project, name):
    return (project.root / f"{name}.log").read_text()


def test_one_import_serves_every_worker_and_every_replacement(project):
    project.write(
        slow=LOG_IMPORT,
        test_a="""
        import os, pytest
        @pytest.mark.parametrize("n", range(4))
        def test_a(n, worker_id): assert n and os.environ["PYTEST_XDIST_WORKER"] == worker_id
        """,
    )
    project.pytest("-n2", preload="slow")
    assert sorted(project.outcomes.values()) == ["passed", "passed", "passed", "wrong"]
    assert logged(project, "slow") == "x"
    assert not project.processes()


def test_a_workers_own_variable_reaches_its_preload(project):
    project.write(
        conftest="import os; os.environ['CACHE'] = os.environ.get('PYTEST_XDIST_WORKER', '')",
        slow="import os; CACHE = os.environ.get('CACHE')",
        test_a="""
        import pytest, slow
        @pytest.mark.parametrize("n", range(2))
        def test_a(n, worker_id): assert slow.CACHE == worker_id
        """,
    )
    assert project.pytest("-n2", preload="slow").returncode == 0


@pytest.mark.usefixtures("fake_driver")
def test_independent_cases_import_their_own_module_alone(project):
    project.write(
        conftest="""
        import pytest
        def pytest_collection_modifyitems(items):
            for item in items:
                if "marked" in item.name: item.add_marker(pytest.mark.skip)
        """,
        test_a=f"{LOG_IMPORT}def test_first(): pass",
        test_b="""
        import fake_gpu, os
        def test_faults(): fake_gpu.launch(faults=True)
        def test_crashes(): os.abort()
        def test_marked(): assert False
        class TestIn:
            def test_innocent(self): fake_gpu.launch()
        """,
        test_c="""
        import os
        if "PYTEST_XDIST_WORKER" in os.environ: os.abort()
        def test_dies_in_workers(): pass
        """,
        test_d="def test_named(): pass\ndef test_other(): assert False",
    )
    files = ("test_a.py", "test_b.py", "test_c.py", "test_d.py::test_named")
    done = project.pytest("-n1", *INDEPENDENT, *files)
    assert project.outcomes == {
        "test_first": "passed",
        "test_faults": "fault",
        "test_crashes": "crash",
        "test_marked": "skipped",
        "test_innocent": "passed",
        "test_dies_in_workers": "crash",
        "test_named": "passed",
    }
    assert logged(project, "test_a") == "xx"  # For the plan, and for its case.
    assert "Traceback" not in done.stdout
    assert not project.processes()


@pytest.mark.parametrize("dist", ["load", "loadfile"])
def test_running_out_of_memory_is_retried_alone(project, dist):
    """The planted shortage lasts as long as the other worker's child lives."""
    project.write(
        test_a="""
        import os, pathlib, psutil, signal, time
        def test_large():
            while not (pid := pathlib.Path("pid")).exists(): time.sleep(0.01)
            if psutil.pid_exists(int(pid.read_text())):
                pathlib.Path("short").touch()
                raise RuntimeError("CUDA out of memory")
        def test_killed(): os.kill(os.getpid(), signal.SIGKILL)
        """,
        test_b="""
        import os, pathlib, time
        def test_holds_memory():
            pathlib.Path("new").write_text(str(os.getpid()))
            os.rename("new", "pid")
            while not os.path.exists("short"): time.sleep(0.01)
            time.sleep(1)
        def test_goes_on(): pass
        """,
    )
    project.pytest("-n2", f"--dist={dist}", "--kernelgate-deadline=30")
    assert project.outcomes == {
        "test_large": "passed",
        "test_killed": "machine-error",
        "test_holds_memory": "passed",
        "test_goes_on": "passed",
    }


def test_a_build_that_fails_as_the_kernel_kills_is_the_machines(monkeypatch, tmp_path):
    monkeypatch.setattr(out_of_memory, "_COUNTERS", tmp_path / "vmstat")
    (tmp_path / "vmstat").write_text("pgfault 9\noom_kill 3\n")
    failed = Case("a", Outcome.COMPILE_ERROR, phase=Phase.COMPILE)
    assert out_of_memory.classify_build(failed, 3) == failed
    assert out_of_memory.caused(out_of_memory.classify_build(failed, 2))


@pytest.mark.parametrize(
    ("quota", "free_gib", "workers"),
    [("max 100", [], 8), ("250 100", [], 3), ("max 100", [9], 4), ("max 100", [80, 3], 2)],
)
def test_workers_follow_the_quota_and_the_gpus(monkeypatch, tmp_path, quota, free_gib, workers):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(capacity, "_QUOTA", [tmp_path / "cpu.max"])
    monkeypatch.setattr(capacity.os, "sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr(hardware, "free_gpu_memory", lambda: [gib << 30 for gib in free_gib])
    assert capacity.workers(1) == workers


@pytest.mark.usefixtures("fake_driver")
def test_auto_workers_each_get_another_gpu_first(project):
    project.env |= {"FAKE_GPUS": "2", "CUDA_VISIBLE_DEVICES": "3,5"}
    project.write(
        conftest="from kernelgate.machine import capacity; capacity.workers = lambda each: 3",
        test_a="""
        import os, pytest
        @pytest.mark.parametrize("n", range(3))
        def test_a(n, worker_id):
            with open(f"{worker_id}.log", "w") as log: log.write(os.environ["CUDA_VISIBLE_DEVICES"])
        """,
    )
    assert project.pytest("-nauto").returncode == 0
    assert [logged(project, f"gw{n}") for n in range(3)] == ["3,5", "5,3", "3,5"]


def test_a_host_runs_its_own_copy_of_the_tests(project, tmp_path):
    project.write(
        test_a="""
        import os, pytest
        @pytest.mark.parametrize("n", range(2))
        def test_a(n, worker_id): assert ("there" in __file__) == (worker_id == "gw1")
        def test_crashes(): os.abort()
        def test_names_a_path(): raise OSError(__file__)
        """
    )
    (project.root / "run.jsonl").touch()
    there = f"popen//chdir={tmp_path / 'there'}"
    project.pytest("-d", "--tx", "popen", "--tx", there, "--rsyncdir=.", project.root)
    assert {case.id: case.outcome for case in project.record.cases} == {
        "test_a.py::test_a[0]": "passed",
        "test_a.py::test_a[1]": "passed",
        "test_a.py::test_crashes": "crash",
        "test_a.py::test_names_a_path": "error",
    }
    assert project.case("test_names_a_path").message == "OSError: ./test_a.py"
    assert not project.processes()


@pytest.mark.usefixtures("fake_driver")
def test_a_host_unlike_the_record_runs_nothing(project):
    project.write(test_a="def test_a(): pass")
    assert project.pytest("-d", "--tx", "popen//env:FAKE_INIT_STATUS=100").returncode == 1
    assert project.outcomes == {"test_a": "machine-error"}
    assert "GPU is absent and the controller's is Fake H100" in project.case("test_a").message


@pytest.mark.parametrize("verbosity", ["-q", "-v"])
def test_the_controller_hears_of_each_case_in_order(project, verbosity):
    project.write(
        conftest="""
        import os
        def say(word):
            if "PYTEST_XDIST_WORKER" not in os.environ: open("heard.log", "a").write(f"{word} ")
        def pytest_runtest_logstart(): say("start")
        def pytest_warning_recorded(when): when == "runtest" and say("warning")
        def pytest_runtest_logreport(report): say(report.when)
        def pytest_runtest_logfinish(): say("finish")
        """,
        test_a="import warnings\ndef test_a(): warnings.warn('look')\ndef test_b(): pass",
    )
    assert project.pytest("-n1", verbosity).returncode == 0
    stages = "setup call teardown finish"
    assert logged(project, "heard") == f"start warning {stages} start {stages} "
