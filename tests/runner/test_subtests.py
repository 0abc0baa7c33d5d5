"""Each subtest is a case of the record, and other ways of running a test keep its true outcome."""

from xml.etree import ElementTree

import pytest

from kernelgate.records import Case, Record, Run
from kernelgate.records.merge import merge
from kernelgate.records.shards import read_shards

serial_and_xdist = pytest.mark.parametrize("workers", ["-n0", "-n2"])
ONCE = """
import pathlib
def first_time(name):
    seen = pathlib.Path(name).exists()
    pathlib.Path(name).touch()
    return not seen
"""
#: It reports as pytest-forked does, whose release 1.7.5 fails every test on pytest 9.2.
FORKING = """
import os, pickle, pytest
from _pytest.runner import runtestprotocol

@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    if "Forked" not in item.nodeid: return None
    if not os.fork():
        with open("reports", "wb") as file:
            pickle.dump([each._to_json() for each in runtestprotocol(item, log=False)], file)
        os._exit(0)
    if signal := os.wait()[1] & 127:
        text = f"running the test CRASHED with signal {signal}"
        reports = [pytest.TestReport(item.nodeid, item.location, {}, "failed", text, "???")]
    else:
        reports = map(pytest.TestReport._from_json, pickle.load(open("reports", "rb")))
    for report in reports: item.ihook.pytest_runtest_logreport(report=report)
    return True
"""


@serial_and_xdist
def test_subtests_count_one_by_one(project, workers):
    project.write(
        once=ONCE,
        test_a="""
        import os, unittest, pytest
        from once import first_time
        class TestOld(unittest.TestCase):
            def test_old(self):
                for n in range(3):
                    with self.subTest(n=n):
                        if n == 1: self.skipTest("not here")
                        self.assertTrue(n)
        def test_names(subtests, tmp_path):
            for _ in range(2):
                with subtests.test("same"): pass
            with subtests.test(f=object(), s={"b", "a", "c"}): pass
            with subtests.test(str(tmp_path.parent)): pass
            with subtests.test(): pass
        def test_crashes(subtests):
            with subtests.test("before"): pass
            with subtests.test("during"): os.abort()
        def test_flaky(subtests):
            with subtests.test("steady"): pass
            with subtests.test("once"): assert not first_time("flaky")
        @pytest.mark.xfail
        def test_excused(subtests):
            with subtests.test("bad"): assert False
        """,
    )
    assert project.pytest(workers, "--junitxml=junit.xml").returncode == 1
    assert project.outcomes == {
        "test_old": "wrong",
        "test_old [n=0]": "wrong",
        "test_old [n=1]": "skipped",
        "test_old [n=2]": "passed",
        "test_names": "passed",
        "test_names [same]": "passed",
        "test_names [same] #2": "passed",
        "test_names [f=<object object>, s={'a', 'b', 'c'}]": "passed",
        "test_names [<tmp>]": "passed",
        "test_names [subtest]": "passed",
        "test_crashes": "crash",
        "test_crashes [before]": "passed",
        "test_flaky": "flaky",
        "test_flaky [steady]": "passed",
        "test_flaky [once]": "flaky",
        "test_excused": "wrong",
        "test_excused [bad]": "wrong",
    }
    failed = project.case("test_old [n=0]")
    assert failed.subtest_of == "test_a.py::TestOld::test_old"
    assert failed.rerun.endswith(" test_a.py::TestOld::test_old")
    excused = {case.id for case in project.record.cases if case.xfail}
    assert excused == {"test_a.py::test_excused", "test_a.py::test_excused [bad]"}
    junit = ElementTree.parse(project.root / "junit.xml")
    red = {each.get("name") for each in junit.findall(".//testcase[failure]")}
    assert red == {"test_old", "test_crashes", "test_flaky"}


def test_subtests_in_shards_and_a_resumed_run(project):
    project.write(
        test_a="""
        import pytest
        @pytest.mark.parametrize("n", range(2))
        def test_a(n, subtests):
            with subtests.test("one"): pass
            with subtests.test("two"): pass
        """
    )
    for shard in ("1/2", "2/2"):
        assert project.pytest(f"--kernelgate-shard={shard}").returncode == 0
    path = project.root / "run.shard-1-of-2.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    for _ in range(2):  # First with half of the test's subtests, then with nothing left to do.
        assert project.pytest("--kernelgate-shard=1/2", "--kernelgate-resume").returncode == 0
    joined = read_shards(str(project.root))
    assert not joined.gaps
    assert [case.outcome for case in joined.cases] == ["passed"] * 6


def test_a_newer_result_replaces_a_tests_subtests():
    def record(started, *cases):
        return Record(Run("env", started), {case.id: case for case in cases})

    a, b = Case("t.py::a", "passed"), Case("t.py::b", "passed")
    old_a, old_b = (Case(f"{each.id} [x]", "passed", subtest_of=each.id) for each in (a, b))
    (merged,) = merge([record("1", a, old_a, b, old_b), record("2", Case(a.id, "passed"))])
    assert set(merged.results) == {a.id, b.id, old_b.id}


@serial_and_xdist
def test_a_retry_that_the_user_allows_is_a_pass(project, workers):
    project.write(
        once=ONCE,
        test_a="""
        import pytest
        from once import first_time
        def test_option(): assert not first_time("option")
        @pytest.mark.flaky(reruns=2)
        def test_mark(): assert not first_time("mark") and not first_time("again")
        def test_sub(subtests):
            with subtests.test("once"): assert not first_time("sub")
        """,
    )
    assert project.pytest(workers, "--reruns=1").returncode == 0
    names = ("test_option", "test_mark", "test_sub", "test_sub [once]")
    assert project.outcomes == dict.fromkeys(names, "passed")
    assert project.case("test_mark").message.startswith("passed on a retry, after wrong")


def test_forked_retried_and_expected_failures_have_their_true_outcome(project):
    project.write(
        conftest=FORKING,
        test_a="""
        import os, unittest, pytest
        class TestForked:
            def test_passes(self): pass
            def test_skips(self): pytest.skip("not here")
            def test_fails(self): assert 1 == 2
            def test_imports(self): import no_such_module
            def test_aborts(self): os.abort()
            def test_sub(self, subtests):
                with subtests.test("bad"): assert False
        @pytest.mark.flaky(reruns=1)
        def test_always_fails(): assert False
        class TestOld(unittest.TestCase):
            @unittest.expectedFailure
            def test_expected(self): self.assertEqual(1, 2)
            @unittest.expectedFailure
            def test_unexpected(self): pass
        @pytest.mark.xfail(strict=True)
        def test_strict(): pass
        """,
    )
    assert project.pytest().returncode == 1
    assert {c.id.rpartition("::")[2]: (c.outcome, c.xfail) for c in project.record.cases} == {
        "test_passes": ("passed", False),
        "test_skips": ("skipped", False),
        "test_fails": ("wrong", False),
        "test_imports": ("import-error", False),
        "test_aborts": ("crash", False),
        "test_sub": ("wrong", False),
        "test_sub [bad]": ("wrong", False),
        "test_always_fails": ("wrong", False),
        "test_expected": ("wrong", True),
        "test_unexpected": ("passed", True),
        "test_strict": ("passed", True),
    }
    assert project.case("test_aborts").signal == "SIGABRT"
    assert "1 != 2" in project.case("test_expected").message
