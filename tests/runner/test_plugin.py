"""A suite keeps its pytest features under --kernelgate."""

from xml.etree import ElementTree

import pytest

serial_and_xdist = pytest.mark.parametrize("workers", ["-n0", "-n2"])
INNOCENT = "def test_innocent(): pass"


@serial_and_xdist
def test_fixtures_marks_options_and_hooks(project, workers):
    project.write(
        conftest="""
        import pytest
        def pytest_addoption(parser): parser.addoption("--size", type=int)
        def pytest_configure(config): config.addinivalue_line("markers", "slow: slow")
        def pytest_collection_modifyitems(items): items.sort(key=lambda i: i.function.__name__)
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_protocol(item):
            assert item.function
            return (yield)
        @pytest.fixture
        def size(request): return request.config.option.size
        """,
        test_a="""
        import unittest, warnings, pytest
        @pytest.mark.parametrize("n", [1, "a@b"])
        def test_fixtures(n, size, tmp_path, capsys, record_property):
            record_property("size", size)
            warnings.warn("mind this")
            print("hello")
            assert (size, capsys.readouterr().out) == (3, "hello\\n") and tmp_path.is_dir()
        @pytest.mark.slow
        def test_by_mark(): assert False
        def test_by_name(): assert False
        @pytest.mark.skip(reason="not here")
        def test_skip(): assert False
        @pytest.mark.xfail
        def test_xfail(): assert False
        @pytest.mark.xfail
        def test_xpass(): pass
        class TestOld(unittest.TestCase):
            def test_unittest(self): self.assertTrue(True)
        """,
    )
    selection = ("-m", "not slow", "-k", "not by_name")
    done = project.pytest(workers, "--size=3", *selection, "--junitxml=junit.xml")
    assert project.outcomes == {
        "test_fixtures[1]": "passed",
        "test_fixtures[a@b]": "passed",
        "test_skip": "skipped",
        "test_xfail": "wrong",
        "test_xpass": "passed",
        "test_unittest": "passed",
    }
    assert project.case("test_skip").message == "not here"
    assert done.returncode == 0
    assert "3 passed, 1 skipped, 2 deselected, 1 xfailed, 1 xpassed, 2 warnings" in done.stdout
    assert "[100%]" in done.stdout
    assert "8 items / 2 deselected / 6 selected" in done.stdout or "[6 items]" in done.stdout
    assert ElementTree.parse(project.root / "junit.xml").find(".//property").get("value") == "3"


def test_session_fixtures_last_until_a_failure(project):
    project.write(
        test_a="""
        import pytest
        @pytest.fixture(scope="session", autouse=True)
        def resource():
            with open("log", "a") as log: log.write("up ")
            yield
            with open("log", "a") as log: log.write("down ")
        def test_1(): pass
        def test_2(): pass
        def test_3(): assert False
        def test_4(): pass
        def test_5(): pass
        """
    )
    project.pytest()
    assert (project.root / "log").read_text() == "up down " * 3


def test_failures_outside_the_test_body(project):
    project.write(
        test_a="""
        import os, unittest, pytest
        @pytest.fixture
        def bad_setup(): raise OSError("planted")
        @pytest.fixture
        def bad_teardown():
            yield
            os.abort()
        def test_setup(bad_setup): pass
        def test_teardown(bad_teardown): pass
        def test_no_fixture(absent): pass
        @pytest.mark.xfail
        def test_xfail_crash(): os.abort()
        class TestOld(unittest.TestCase):
            def test_subtests(self):
                for n in range(2):
                    with self.subTest(n): self.assertEqual(n, 1)
        """
    )
    assert project.pytest().returncode == 1
    assert project.outcomes == {
        "test_setup": "error",
        "test_teardown": "crash",
        "test_no_fixture": "error",
        "test_xfail_crash": "crash",
        "test_subtests": "wrong",
        "test_subtests [0]": "wrong",
        "test_subtests [1]": "passed",
    }


def test_exitfirst_leaves_the_rest_not_run(project):
    project.write(test_a=f"import os\ndef test_bad(): os.abort()\n{INNOCENT}")
    assert project.pytest("-x").returncode == 1
    assert project.outcomes == {"test_bad": "crash", "test_innocent": "not-run"}


def test_last_failed(project):
    project.write(test_a=f"import os\ndef test_a(): os.abort()\ndef test_b(): 1 / 0\n{INNOCENT}")
    project.pytest()
    project.pytest("--lf")
    assert project.outcomes == {"test_a": "crash", "test_b": "error"}


def test_pytest_timeout_acts_on_the_child_only(project):
    project.write(test_a=f"import time\ndef test_slow(): time.sleep(50)\n{INNOCENT}")
    project.pytest("--timeout=1")
    assert project.outcomes == {"test_slow": "hang", "test_innocent": "passed"}


@serial_and_xdist
@pytest.mark.parametrize(
    "source",
    [
        "",
        "import pytest\ndef test_a(): pytest.skip()",
        "import pytest; pytest.importorskip('absent')",
    ],
    ids=["no_tests", "all_skipped", "module_skipped"],
)
def test_a_run_in_which_nothing_ran_is_not_green(project, workers, source):
    project.write(test_a=source)
    done = project.pytest(workers)
    assert done.returncode == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "not green" in done.stdout


def test_a_group_stays_on_one_worker_and_out_of_the_ids(project):
    project.write(
        test_a="""
        import os
        from kernelgate.case.marks import cases, same_kernel
        @same_kernel("kernel")
        @cases("kernel", "ab")
        @cases("n", range(6))
        def test_a(kernel, n, worker_id):
            with open(kernel, "a") as log: print(worker_id, file=log)
        """
    )
    assert project.pytest("-n2", "--dist=loadgroup").returncode == 0
    assert project.outcomes["test_a[n=5-kernel=b]"] == "passed"
    workers = {frozenset((project.root / name).read_text().split()) for name in "ab"}
    assert workers == {frozenset(["gw0"]), frozenset(["gw1"])}


def test_ids_do_not_depend_on_where_the_record_is(project, tmp_path):
    project.write(tests__test_a=INNOCENT)
    record = tmp_path / "elsewhere.jsonl"
    for _ in range(2):  # The second time, the file exists.
        project.run("pytest", "--kernelgate", record, "-o", "kernelgate_preload=", "tests")
        assert '"id": "tests/test_a.py::test_innocent"' in record.read_text()


def test_a_record_names_no_place(project, tmp_path):
    project.write(
        test_a="""
        import pytest
        @pytest.mark.parametrize("path", [__file__])
        def test_a(path): raise OSError(f"{path} {pytest.__file__} https://me:secret@index.example/")
        """
    )
    project.pytest()
    text = (project.root / "run.jsonl").read_text()
    assert project.outcomes == {"test_a[./test_a.py]": "error"}
    assert str(tmp_path) not in text
    assert "site-packages" not in text
    assert "secret" not in text


def test_ids_that_become_equal_when_masked_are_numbered(project):
    project.write(
        test_a="""
        import pytest
        @pytest.mark.parametrize("path", [__file__, "./test_a.py"])
        def test_a(path, subtests):
            with subtests.test(__file__): assert path == __file__
        """
    )
    project.pytest()
    assert project.outcomes == {
        "test_a[./test_a.py]": "passed",
        "test_a[./test_a.py] [./test_a.py]": "passed",
        "test_a[./test_a.py] #2": "wrong",
        "test_a[./test_a.py] #2 [./test_a.py]": "wrong",
    }
    assert str(project.root) not in (project.root / "run.jsonl").read_text()


def test_a_plugin_that_fails_to_import_names_the_missing_module(project):
    project.write(conftest="pytest_plugins = ['mine']", mine="import absent", test_a=INNOCENT)
    done = project.pytest()
    assert project.outcomes == {".": "import-error"}
    assert "No module named 'absent'" in project.case(".").message
    assert "No module named 'absent'" in done.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--kernelgate", "test_a.py"], "is not a record"),  # FILE was forgotten.
        (["--kernelgate", "."], "cannot write the record"),
        (["--kernelgate-deadline=0"], "a deadline is above 0"),
        (["--kernelgate-arch=hopper"], "not a GPU architecture"),
        (["--pdb"], "leave out --kernelgate"),
        (["absent.py"], "not found: absent.py"),
        (["-k", "a and"], "Wrong expression"),
        (["--no-such-option"], "unrecognized arguments"),
    ],
)
def test_bad_arguments_get_a_plain_error(project, args, message):
    project.write(test_a=INNOCENT)
    done = project.pytest(*args)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in done.stdout
    assert "Traceback" not in done.stdout
    assert (project.root / "test_a.py").read_text() == INNOCENT


def test_listing_tests_keeps_the_record(project):
    project.write(test_a=INNOCENT)
    project.pytest()
    assert "test_innocent" in project.pytest("--collect-only").stdout
    assert project.outcomes == {"test_innocent": "passed"}


@pytest.mark.usefixtures("fake_driver")
def test_the_gpu_is_recorded_and_a_broken_driver_is_not_a_cpu_machine(project):
    project.write(test_a=INNOCENT)
    assert project.pytest("--kernelgate-require=run").returncode == 0
    assert (project.record.run.gpu, project.record.run.arch) == ("Fake H100", "sm_90a")
    project.env["FAKE_INIT_STATUS"] = "100"
    assert project.pytest("--kernelgate-require=run").returncode == 1
    project.env["FAKE_INIT_STATUS"] = "999"
    assert project.pytest().returncode != 0
    assert project.outcomes == {".": "machine-error"}
