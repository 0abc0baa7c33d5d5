"""A case is not blamed for a stall of the GPU, and a stall does not hide a case's own hang."""

import secrets

import pytest

from kernelgate.records.outcomes import Phase
from kernelgate.runner.isolation import stalls
from support.records import case

HANG = case("test_a.py::test_hang", "hang", phase=Phase.LAUNCH, seconds={Phase.LAUNCH: 10})
PASS = case("test_a.py::test_pass", "passed")
NO_LAUNCH = case("test_a.py::test_pass", "passed", toolchains=None)
COMPILE_HANG = case("test_a.py::test_hang", "hang", phase=Phase.COMPILE)

MEETING = """
import os, pathlib, time
from kernelgate.testing import phase

def hang_together(own, other):
    with phase("import"):
        pathlib.Path(own).touch()
        while not os.path.exists(other):
            time.sleep(0.01)
    time.sleep(50)
"""


@pytest.mark.parametrize(
    ("events", "is_explained"),
    [
        ({110: HANG}, True),
        ({99: PASS, 101: PASS, 109: PASS, 112: HANG}, True),
        ({105: NO_LAUNCH, 110: HANG}, True),
        ({103: PASS, 107: PASS, 110: HANG}, False),  # The GPU worked for the others.
        ({104: HANG}, False),  # That kernel was gone long before the deadline.
        ({110: COMPILE_HANG}, False),
        ({}, False),
    ],
)
def test_a_hang_from_100_to_110(monkeypatch, events, is_explained):
    log = stalls.GpuLog(f"kernelgate-test-{secrets.token_hex()}")
    log.remove()
    with monkeypatch.context() as patch:
        for when, event in events.items():
            patch.setattr(stalls.time, "monotonic", lambda when=when: when)
            log.add(event, expected=True)
    assert log.explains(HANG, 110) is is_explained


@pytest.mark.usefixtures("fake_driver")
@pytest.mark.parametrize(("planted", "outcome"), [("hang", "passed"), ("wrong", "flaky")])
def test_only_an_expected_hang_excuses_its_neighbour(project, planted, outcome):
    project.write(
        meeting=MEETING,
        test_a=f"""
        import meeting
        from kernelgate.testing import mutants

        @mutants(spins="{planted}")
        def test_stalls(mutant): meeting.hang_together("a", "b")
        """,
        test_b="""
        import meeting, os
        def test_waits(): os.path.exists("b") or meeting.hang_together("b", "a")
        """,
    )
    project.pytest("-n2", "--kernelgate-deadline=4", "-k", "not none")
    waited = project.case("test_waits")
    assert (waited.outcome, waited.message == stalls.NOTE) == (outcome, outcome == "passed")
