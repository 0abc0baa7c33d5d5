"""100 tests, of which every fifth has a planted fault."""

from xml.etree import ElementTree

#: Each kind's body, and the outcome that it must get. `launch` is the GPU's, real or fake.
FAULTS = {
    "wrong": ("assert 1 + 1 == 3", "wrong"),
    "raises": ("raise KeyError('planted')", "error"),
    "segfault": ("ctypes.string_at(0)", "crash"),
    "exit_zero": ("os._exit(0)", "crash"),
    "abort": ("os.abort()", "crash"),
    "gil_released": ("time.sleep(50)", "hang"),
    "gil_held": ("ctypes.PyDLL(None).sleep(50)", "hang"),
    "kernel_spins": ("launch(hangs=True)", "hang"),
    "poisons_context": ("launch(faults=True)", "fault"),
    "missing_module": ("import no_such_module", "import-error"),
}


def module(launcher):
    """The source, which initialises CUDA on import, and the outcome of each test."""
    lines = ["import ctypes, os, time", f"from {launcher} import launch", "launch()"]
    expected = {}
    for number in range(100):
        kind = list(FAULTS)[number // 5 % len(FAULTS)] if number % 5 == 2 else "innocent"
        body, expected[f"test_{number}_{kind}"] = FAULTS.get(kind, ("launch()", "passed"))
        lines += [f"def test_{number}_{kind}():", f"    {body}"]
    return "\n".join(lines), expected


def check(project, launcher, *args, preload=""):
    source, expected = module(launcher)
    project.write(test_mixed=source)
    done = project.pytest("--junitxml=junit.xml", *args, preload=preload)
    assert project.outcomes == expected
    assert done.returncode == 1
    assert "20 failed, 80 passed" in done.stdout
    assert done.stdout.strip().endswith(
        "80 passed; 2 wrong; 2 fault; 6 hang; 6 crash; 2 import-error; 2 error"
    )
    junit = list(ElementTree.parse(project.root / "junit.xml").iter("testcase"))
    assert len(junit) == 100
    failed = {case.get("name") for case in junit if case.find("failure") is not None}
    assert failed == {name for name, outcome in expected.items() if outcome != "passed"}
    assert not project.processes()
