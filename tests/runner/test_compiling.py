"""How the runner meets a library that compiles: in other processes, or until its memory is full."""

import pytest

from kernelgate.case.deadlines import Clock
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.runner.isolation.child.planning import plan


def test_a_wait_for_another_process_to_compile_is_a_compile(project):
    project.write(
        test_a="""
        import multiprocessing, subprocess, sys, time
        from kernelgate.case.phases import phase

        def build():
            with phase("compile"): time.sleep(0.1)
        def test_fork():
            with multiprocessing.get_context("fork").Pool(1) as pool: pool.apply(build)
        def test_subprocess():
            subprocess.run([sys.executable, "-c", "import test_a; test_a.build()"], check=True)
        def test_later(): pass
        """
    )
    project.pytest()
    compiling = [case.id for case in project.record.cases if Phase.COMPILE in case.seconds]
    assert compiling == ["test_a.py::test_fork", "test_a.py::test_subprocess"]


def test_a_hang_after_a_killed_compile_is_a_launchs(project):
    project.write(
        test_a="""
        import os, time
        from kernelgate.case.phases import phase

        def test_a():
            if not os.fork():
                with phase("compile"): os._exit(1)
            time.sleep(50)
        """
    )
    project.pytest("--kernelgate-deadline=1", "--kernelgate-import-deadline=60")
    (case,) = project.record.cases
    assert (case.outcome, case.phase) == (Outcome.HANG, Phase.LAUNCH)


def test_the_deadline_is_a_compiles_until_the_last_process_has_ended_its_own():
    clock, deadlines = Clock({Phase.LAUNCH: 60, Phase.COMPILE: 600}, Phase.LAUNCH), []
    for news in ({1: True}, {2: True}, {1: False}, {2: False}):
        clock.note_compilers(news)
        deadlines.append(clock.deadline)
    assert deadlines == [600, 600, 600, 60]


def test_a_child_that_has_grown_is_replaced_where_no_test_relies_on_it(project):
    del project.env["PYTEST_ADDOPTS"]
    project.write(
        conftest="""
        from kernelgate.runner.isolation import children
        children._MOST_GROWTH = 2**24
        """,
        test_a="""
        import pytest
        KEPT = []
        @pytest.fixture(scope="module", autouse=True)
        def log():
            yield
            with open("log", "a") as file: print(len(KEPT), file=file)
        @pytest.fixture(autouse=True)
        def grow(): KEPT.append(b"x" * 2**25)
        def test_a(): pass
        def test_b(): pass
        def test_c(): pass
        def test_d(): assert len(KEPT) == 4
        @pytest.mark.parametrize("n", range(3))
        def test_e(n): pass
        """,
    )
    assert project.pytest().returncode == 0
    assert (project.root / "log").read_text().split() == ["5", "2"]


@pytest.mark.parametrize("value", [0], scope="module")
def test_a_shared_parameter_fixes_the_order(request, value):
    assert plan(request.node).keeps_order


@pytest.mark.parametrize("value", [0])
def test_a_plain_parameter_does_not(request, value):
    assert not plan(request.node).keeps_order
