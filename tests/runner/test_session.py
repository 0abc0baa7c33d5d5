"""Whatever makes plain pytest exit with an error is in the record, as the case SESSION."""

import shutil
import subprocess

import pytest

from kernelgate.records.model import SESSION
from kernelgate.records.shards import read_shards

serial_and_xdist = pytest.mark.parametrize("workers", ["-n0", "-n2"])
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
IMPORTS = "import atexit, ctypes, os, threading, time, pytest\n"
SEGFAULT_AT_EXIT = "atexit.register(ctypes.string_at, 0)"
FIXTURE = """
@pytest.fixture(scope="session", autouse=True)
def shared():
    yield
    raise OSError("planted")
"""
UNRAISABLE = """
class Bad:
    def __del__(self): raise OSError("planted")
def pytest_sessionfinish(): Bad()
"""
#: A conftest, the body of a test, and the outcome and the message that they give.
FAILURES = {
    "segfault": ("", SEGFAULT_AT_EXIT, "crash", "SIGSEGV after its last case"),
    "exit": ("", "atexit.register(os._exit, 3)", "crash", "exited with code 3"),
    "thread": ("", "threading.Thread(target=time.sleep, args=[50]).start()", "hang", "no exit"),
    "fixture": (FIXTURE, "pass", "error", "teardown failed: OSError: planted"),
    "finish": ("def pytest_sessionfinish(): 1 / 0", "pass", "error", "ZeroDivisionError"),
    "unconfigure": ("def pytest_unconfigure(): 1 / 0", "pass", "error", "ZeroDivisionError"),
    "status": ("def pytest_sessionfinish(session): session.exitstatus = 7", "pass", "error", "7"),
    "stop": ("", "request.session.shouldfail = 'planted'", "error", "planted"),
    "unraisable": (UNRAISABLE, "pass", "error", "Unraisable"),
    "pytest.exit": ("", "pytest.exit('planted', 3)", "error", "planted"),
    "internal": ("def pytest_runtest_makereport(): 1 / 0", "pass", "error", "INTERNALERROR"),
}


@pytest.mark.parametrize(
    ("name", "workers"),
    [*((name, "-n0") for name in FAILURES), ("segfault", "-n1"), ("status", "-n1")],
)
def test_a_failure_outside_every_case(project, name, workers):
    conftest, body, outcome, message = FAILURES[name]
    project.write(conftest=IMPORTS + conftest, test_a=f"{IMPORTS}def test_a(request): {body}")
    deadline = 4 if outcome == "hang" else 60
    strict = "-Werror::pytest.PytestUnraisableExceptionWarning"
    assert project.pytest(workers, strict, f"--kernelgate-import-deadline={deadline}").returncode
    assert project.case(SESSION).outcome == outcome
    assert message in project.case(SESSION).message
    assert project.case("test_a").outcome == "passed" or name in ("pytest.exit", "internal")


def test_a_hook_that_fails_only_the_controller(project):
    project.write(
        conftest="""
        def pytest_sessionfinish(session):
            if not hasattr(session.config, "workerinput"): session.exitstatus = 9
        """,
        test_a="def test_a(): pass",
    )
    assert project.pytest("-n1").returncode == 9
    assert project.outcomes == {"test_a": "passed", SESSION: "error"}


def write_preload(project, source):
    """A module `slow`, which loads a library built from this C source."""
    headers = "".join(f"#include <{name}.h>\n" for name in ("pthread", "stdlib", "unistd"))
    command = ["cc", "-shared", "-fPIC", "-pthread", "-xc", "-", "-o", project.root / "library.so"]
    subprocess.run(command, input=headers + source, text=True, check=True)
    project.write(slow="import ctypes; ctypes.CDLL('./library.so')")


@needs_cc
def test_a_preload_whose_exit_needs_its_thread_fails_no_session(project):
    source = """
    static int owner;
    static void *idle(void *unused) { pause(); return 0; }
    __attribute__((constructor)) static void begin(void) {
        pthread_t thread;
        owner = getpid();
        pthread_create(&thread, 0, idle, 0);
    }
    __attribute__((destructor)) static void end(void) { if (owner != getpid()) abort(); }
    """
    write_preload(project, source)
    project.write(test_a="import slow\ndef test_a(): pass")
    assert project.pytest(preload="slow").returncode == 0


@needs_cc
def test_a_preloaded_librarys_destructor_is_run(project):
    write_preload(project, "__attribute__((destructor)) static void end(void) { abort(); }")
    project.write(
        test_a="import os, slow\ndef test_a(): pass\ndef test_last(): os._exit(1)",
    )
    project.pytest(preload="slow")
    assert project.case(SESSION).signal == "SIGABRT"


def test_an_expected_failure_hides_no_crash_at_exit_and_resuming_keeps_it(project):
    project.write(
        test_a=f"""{IMPORTS}
def test_a(): {SEGFAULT_AT_EXIT}
@pytest.mark.xfail
def test_b(): assert False
def test_c(): pass
"""
    )
    for _ in range(2):
        done = project.pytest("--kernelgate-resume", "--kernelgate-shard=1/1", "--junitxml=j.xml")
        assert done.returncode == 1
        assert "<error" in (project.root / "j.xml").read_text()
        record = read_shards(str(project.root))
        assert (record.results[SESSION].outcome, record.gaps) == ("crash", ())


@serial_and_xdist
@pytest.mark.usefixtures("fake_driver")
def test_a_failed_case_and_shared_exit_handlers_fail_no_session(project, workers):
    project.write(
        conftest="""
        def pytest_sessionfinish(session):
            if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("failed"):
                session.exitstatus = 9
        """,
        slow="""
        import atexit, shutil, tempfile
        folder = tempfile.mkdtemp(dir=".")
        atexit.register(shutil.rmtree, folder)
        other = tempfile.TemporaryDirectory(dir=".")
        """,
        test_a="""
        import atexit, os, fake_gpu, pytest, slow
        @pytest.fixture(scope="session", autouse=True)
        def shared():
            yield
            fake_gpu.launch()
        def test_first(): pass
        def test_wrong(): assert False
        def test_files_are_kept(): assert os.listdir(slow.folder) == os.listdir(slow.other.name)
        def test_faults():
            atexit.register(os.abort)
            fake_gpu.launch(faults=True)
        """,
    )
    project.pytest(workers, preload="slow")
    assert project.outcomes == {
        "test_first": "passed",
        "test_wrong": "wrong",
        "test_files_are_kept": "passed",
        "test_faults": "fault",
    }


def test_a_process_may_take_long_to_exit_after_it_has_closed_its_files(project):
    slow_exit = "atexit.register(lambda: (os.closerange(3, 1024), time.sleep(5.5), os._exit(0)))"
    project.write(test_a=f"{IMPORTS}def test_a(): {slow_exit}")
    assert (project.pytest().returncode, project.outcomes) == (0, {"test_a": "passed"})


@serial_and_xdist
def test_a_record_that_cannot_be_written_ends_the_run_with_one_line(project, workers):
    project.write(
        conftest="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (30000, 30000))",
        test_a="import pytest\n@pytest.mark.parametrize('n', range(300))\ndef test_a(n): pass",
    )
    done = project.pytest(workers, "-p", "no:cacheprovider")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert done.stdout.count("cannot write the record") == 1
    assert "Traceback" not in done.stdout
    assert not project.processes()
