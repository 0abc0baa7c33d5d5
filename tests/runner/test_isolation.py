"""Every planned case gets exactly one outcome, whatever it does to its process."""

import os
import signal

import pytest

from support import mixed_faults
from support.project import eventually

serial_and_xdist = pytest.mark.parametrize("workers", ["-n0", "-n2"])
SHORT = ("--kernelgate-deadline=2", "--kernelgate-import-deadline=60")
INNOCENT = "def test_innocent(): pass"


@serial_and_xdist
@pytest.mark.usefixtures("fake_driver")
def test_80_pass_and_20_faults_are_named(project, workers):
    mixed_faults.check(project, "fake_gpu", workers, *SHORT)


def test_a_death_is_described(project):
    project.write(
        test_a="""
        import ctypes, os, sys
        def test_segfault():
            os.write(2, b"LLVM ERROR: planted\\n")
            ctypes.string_at(0)
        def test_exit(): os._exit(0)
        def test_hang(): ctypes.PyDLL(None).sleep(50)
        """
    )
    project.pytest(*SHORT)
    segfault, exit, hang = map(project.case, ["test_segfault", "test_exit", "test_hang"])
    assert (segfault.signal, exit.exit_code, hang.phase) == ("SIGSEGV", 0, "launch")
    assert "LLVM ERROR: planted" in segfault.message
    assert 'File "./test_a.py", line 7 in test_hang' in hang.message


@serial_and_xdist
@pytest.mark.usefixtures("fake_driver")
def test_a_module_that_dies_on_import_takes_no_other_with_it(project, workers):
    project.write(
        test_a=INNOCENT,
        test_hangs="import ctypes; ctypes.PyDLL(None).sleep(50)",
        test_segfaults="import ctypes; ctypes.string_at(0)",
        test_exits="import sys; sys.exit(0)",
        test_raises="raise AttributeError('no attribute ThrMma')",
        test_poisons="import fake_gpu; fake_gpu.launch(faults=True)",
        test_skips="import pytest; pytest.importorskip('no_such_module')",
        test_z="import fake_gpu\ndef test_last(): fake_gpu.launch()",
        sub__conftest="import os; os.abort()",
        sub__test_under="def test_under(): pass",
    )
    done = project.pytest(workers, "--kernelgate-import-deadline=3")
    assert project.outcomes == {
        "test_innocent": "passed",
        "test_hangs.py": "hang",
        "test_segfaults.py": "crash",
        "test_exits.py": "crash",
        "test_raises.py": "import-error",
        "test_poisons.py": "fault",
        "test_skips.py": "skipped",
        "test_last": "passed",
        "sub": "crash",
    }
    assert project.case("test_hangs.py").phase == "import"
    assert done.returncode == 1


def test_naming_a_case_of_a_broken_module_spares_the_others(project):
    project.write(test_a=INNOCENT, test_b="import os; os.abort()", test_c="import no_such_module")
    project.pytest("test_b.py::test_x", "test_c.py::test_x", "test_a.py::test_innocent")
    assert project.outcomes == {
        "test_b.py": "crash",
        "test_c.py": "import-error",
        "test_innocent": "passed",
    }


@pytest.mark.parametrize(
    ("conftest", "outcome"),
    [
        ("import no_such_module", "import-error"),
        ("import ctypes; ctypes.string_at(0)", "crash"),
        ("import time; time.sleep(50)", "hang"),
    ],
)
def test_a_broken_root_conftest_replaces_the_earlier_record(project, conftest, outcome):
    project.write(test_a=INNOCENT)
    assert project.pytest().returncode == 0
    project.write(conftest=conftest)
    done = project.pytest("--kernelgate-import-deadline=2")
    assert project.outcomes == {".": outcome}
    assert done.returncode != 0
    assert "Traceback" not in done.stdout


@serial_and_xdist
@pytest.mark.usefixtures("fake_driver")
def test_cuda_may_be_initialised_by_a_conftest_or_a_preload(project, workers):
    project.write(
        conftest="import fake_gpu; fake_gpu.launch()",
        eager="import fake_gpu; fake_gpu.launch()",
        test_a="import fake_gpu\ndef test_innocent(): fake_gpu.launch()",
    )
    assert project.pytest(workers, preload="eager").returncode == 0
    assert project.outcomes == {"test_innocent": "passed"}


@pytest.mark.usefixtures("fake_driver")
@pytest.mark.parametrize("visible", ["", "0"])
def test_a_preload_that_looks_for_a_gpu_in_vain_crashes_no_case(project, visible):
    project.env |= {"FAKE_INIT_STATUS": "100", "CUDA_VISIBLE_DEVICES": visible}
    project.write(
        eager="import ctypes; look = ctypes.CDLL('libcuda.so.1').cuInit; look(0)",
        test_a="import eager\ndef test_innocent(): assert eager.look(0) == 100",
    )
    project.pytest(preload="eager")
    assert project.outcomes == {"test_innocent": "passed"}


@pytest.mark.usefixtures("fake_driver")
def test_variables_may_change_while_a_thread_creates_the_context(project):
    project.env |= {"OLD": "1"}
    project.write(
        test_a="""
        import ctypes, os, subprocess, time
        from kernelgate.machine import driver

        def test_changes():
            progress = ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "progress")
            progress.value = 1
            driver.open_in_background()
            while progress.value < 2:
                time.sleep(0.01)
            os.environ.update(NEW="2", EMPTY="")
            del os.environ["OLD"]
            assert driver.is_opening()
            progress.value = 3
            driver.wait_until_open()
            os.environ["LATER"] = "3"
            shown = subprocess.check_output("echo ${OLD-no} $NEW ${EMPTY-no} $LATER", shell=True)
            assert shown == b"no 2 3\\n"
        """
    )
    project.pytest()
    assert project.outcomes == {"test_changes": "passed"}


def test_a_preload_that_crashes_is_blamed_on_those_who_import_it(project):
    project.write(bad="import os; os.abort()", test_a=INNOCENT, test_b="import bad")
    project.pytest(preload="bad")
    assert project.outcomes == {"test_innocent": "passed", "test_b.py": "crash"}


def test_each_phase_has_its_own_deadline(project):
    project.write(
        test_a="""
        import time
        from kernelgate.case.marks import deadline
        from kernelgate.case.phases import phase

        def test_slow_compile():
            with phase("compile"): time.sleep(2.5)
        def test_stuck_compile():
            with phase("compile"): time.sleep(50)
        def test_endless_loop():
            while True:
                with phase("compile"): time.sleep(0.1)
        @deadline("import", 0.5)
        def test_stuck_import():
            with phase("import"): time.sleep(50)
        @deadline("launch", 30)
        def test_slow_launch(): time.sleep(2)
        """
    )
    project.pytest("--kernelgate-deadline=1", "--kernelgate-compile-deadline=4", SHORT[1])
    assert {case.id[11:]: (case.outcome, case.phase) for case in project.record.cases} == {
        "test_slow_compile": ("passed", None),
        "test_stuck_compile": ("hang", "compile"),
        "test_endless_loop": ("hang", "compile"),
        "test_stuck_import": ("hang", "import"),
        "test_slow_launch": ("passed", None),
    }
    assert project.case("test_slow_compile").seconds["compile"] >= 2


def test_a_failure_is_rerun_once_in_a_fresh_process(project):
    project.write(
        test_a="""
        import os, pathlib
        def attempts(name):
            with open(name, "a") as log: print(os.getpid(), file=log)
            return len(pathlib.Path(name).read_text().split())
        def test_real(): assert not attempts("real")
        def test_flaky(): assert attempts("flaky") > 1
        def test_crashes_once(): attempts("crash") > 1 or os.abort()
        def test_memory_once():
            if attempts("memory") == 1: raise MemoryError
        def test_fails_two_ways(): assert attempts("two") == 1 or os.abort(); raise KeyError
        """
    )
    assert project.pytest().returncode == 1
    assert project.outcomes == {
        "test_real": "wrong",
        "test_flaky": "flaky",
        "test_crashes_once": "flaky",
        "test_memory_once": "passed",
        "test_fails_two_ways": "crash",
    }
    first, second = (project.root / "real").read_text().split()
    assert first != second


def test_an_import_that_crashes_once_is_flaky(project):
    project.write(
        test_a=f"""
        import os, pathlib
        if not (seen := pathlib.Path("seen")).exists(): seen.touch(); os.abort()
        {INNOCENT}
        """
    )
    assert project.pytest().returncode == 1
    assert project.outcomes == {"test_a.py": "flaky", "test_innocent": "passed"}


def test_state_left_by_a_failure_reaches_no_other_case(project):
    project.write(
        test_a="""
        import pytest
        broken = []
        @pytest.mark.xfail
        def test_breaks():
            broken.append(1)
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        def test_innocent(): assert not broken
        """
    )
    project.pytest()
    assert project.outcomes == {"test_breaks": "fault", "test_innocent": "passed"}


@pytest.mark.parametrize("ending", ["pytest.exit('done', 0)", "raise KeyboardInterrupt"])
def test_a_case_cannot_end_the_run(project, ending):
    project.write(test_a=f"import pytest\ndef test_ends(): {ending}\n{INNOCENT}")
    assert project.pytest().returncode == 1
    assert project.outcomes == {"test_ends": "crash", "test_innocent": "passed"}


STUCK = """
import ctypes, pathlib, subprocess
def test_first(): pass
def test_stuck():
    subprocess.Popen(["sleep", "55"], start_new_session=True)
    pathlib.Path("stuck").touch()
    ctypes.PyDLL(None).sleep(55)
def test_never(): pass
"""


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
@pytest.mark.parametrize(
    ("kill", "how"),
    [
        (os.killpg, signal.SIGINT),
        (os.kill, signal.SIGINT),
        (os.killpg, signal.SIGKILL),
        (os.kill, signal.SIGKILL),
    ],
)
def test_a_killed_run_leaves_its_record_and_no_orphan(project, workers, kill, how):
    project.write(test_a=STUCK)
    with project.start(*project.pytest_args(workers)) as process:
        assert eventually((project.root / "stuck").exists)
        assert eventually(lambda: project.outcomes["test_first"] == "passed")
        kill(process.pid, how)
        assert process.wait(30) != 0
        assert eventually(lambda: not project.processes(), seconds=15)
    assert project.outcomes == {
        "test_first": "passed",
        "test_stuck": "not-run",
        "test_never": "not-run",
    }


def test_a_crash_is_seen_while_its_fork_lives_on(project):
    project.write(
        test_a="""
        import os, time
        def test_forks():
            if os.fork() == 0: time.sleep(55)
            os.abort()
        """
    )
    project.pytest("--kernelgate-deadline=20")
    assert project.outcomes == {"test_forks": "crash"}
    assert not project.processes()


def test_a_parameter_may_have_no_truth_value(project):
    """As a tensor has none."""
    project.write(
        test_a="""
        import pytest
        class Tensor:
            def __bool__(self): raise RuntimeError
        @pytest.mark.parametrize("token", [Tensor()])
        def test_a(token): pass
        """
    )
    assert project.pytest().returncode == 0
