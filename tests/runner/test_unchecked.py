"""A case that the checks of plain tests fail is run once more without them, and judged so."""

from dataclasses import replace

import pytest

from kernelgate.gate import Verdict, compare
from kernelgate.gate.formats.text import describe
from kernelgate.records import Case, Identity, Record, RecordWriter, Run, guards, schema
from kernelgate.records.model import Usage
from kernelgate.records.outcomes import Outcome
from kernelgate.records.outputs import Observed, Output, Outputs, Sketch
from kernelgate.runner.isolation import unchecked
from kernelgate.runner.isolation.attempt import Attempt

PASSED, WRONG, FAULT = Outcome.PASSED, Outcome.WRONG, Outcome.FAULT


def test_the_runner_tells_a_failure_that_the_guards_caused(project):
    project.write(
        test_it="""
        import os, random, pytest
        from kernelgate.case import evidence

        @pytest.fixture(autouse=True)
        def guarded():
            if on := "KERNELGATE_UNCHECKED" not in os.environ:
                evidence.attach_extra("guards", "on")
            return on

        def test_overrun(guarded):
            if guarded:
                raise RuntimeError("CUDA error: an illegal memory access was encountered")
            evidence.attach_extra("seen", random.random())

        def test_wrong_anyway(): assert False

        def test_pool(guarded):
            if guarded:
                evidence.attach_extra("guards", "unsupported: memory pools")

        def test_next(guarded): assert guarded
        """
    )
    assert project.pytest().returncode == 1
    overrun, wrong, pool, after = project.record.cases
    assert (overrun.outcome, overrun.unchecked) == (FAULT, PASSED)
    assert "seen" in overrun.extra
    assert overrun.message.endswith("the case ends as passed.")
    assert (wrong.outcome, wrong.unchecked) == (WRONG, None)
    assert (pool.outcome, guards.unsupported_feature(pool)) == (PASSED, "memory pools")
    assert (after.outcome, guards.is_on(after)) == (PASSED, True)


def test_a_case_has_the_same_seeds_in_any_order(project):
    project.write(
        test_it="""
        import random, pytest
        from kernelgate.case import evidence

        AT_IMPORT = random.random()

        @pytest.fixture(scope="module")
        def shared(): return random.random()

        @pytest.mark.parametrize("n", range(2))
        def test_draw(shared, n):
            import numpy
            drawn = [AT_IMPORT, shared, random.random(), numpy.random.rand()]
            evidence.attach_extra("drawn", drawn)
        """
    )
    project.pytest()
    first, second = (case.extra["drawn"] for case in project.record.cases)
    project.pytest("-k", "1")
    assert project.record.cases[0].extra["drawn"] == second
    assert first[:2] == second[:2]
    assert len({*first, *second}) == 6


def side(version, outcome, unchecked=None, state=guards.ON):
    usage, extra = {"triton": Usage(("0",), launched=True)}, {"guards": state} if state else None
    sound = Case("t.py::sound", PASSED, "sm_90a", toolchains=usage)
    case = replace(sound, id="t.py::t", outcome=outcome, unchecked=unchecked, extra=extra)
    run = Run(version, toolchain=Identity("triton", version), arch="sm_90a", target="sm_90a")
    return Record(run, {each.id: each for each in (sound, case)})


@pytest.mark.parametrize(
    ("old", "new", "verdict", "words"),
    [
        ((FAULT, PASSED), (FAULT, PASSED), Verdict.UPGRADE, "The kernel has a bug of its own"),
        ((FAULT, PASSED), (FAULT, WRONG), Verdict.HOLD, "passed -> wrong"),
        ((FAULT, PASSED), (FAULT,), Verdict.HOLD, "passed -> fault"),
        ((WRONG, PASSED), (FAULT, PASSED), Verdict.HOLD, "wrong -> fault"),
        ((PASSED,), (FAULT, PASSED), Verdict.HOLD, "passed -> fault"),
        ((FAULT, PASSED), (PASSED,), Verdict.UPGRADE, "fault -> passed"),
        ((PASSED, None, None), (FAULT, PASSED), Verdict.UNKNOWN, "the baseline ran without them"),
        ((PASSED,), (PASSED, None, guards.unavailable("no cc")), Verdict.UNKNOWN, "no cc"),
        ((PASSED,), (PASSED, None, guards.unsupported("pools")), Verdict.UNKNOWN, "needs pools"),
    ],
)
def test_the_gate_blames_the_candidate_only_for_what_is_new(old, new, verdict, words):
    comparison = compare(side("1", *old), side("2", *new))
    assert comparison.verdict is verdict
    assert words in describe(comparison, ())


def tuned(version, **values):
    """The case after both of its attempts. Without the checks, only the winner `a` is launched."""

    def attempt(outcome, values):
        launches = []
        for name, value in values.items():
            sketch = Sketch(value, 0, bytes([value]) * 20, (value,) * 8, value, value, value)
            output = Output("tensor 1", "int32", 8, str(value), sketch.encode())
            launches.append(Observed("k", "same", (output,), (name,), repeated=True))
        extra = {"outputs": schema.dump(Outputs(tuple(launches)))}
        return Attempt(replace(record.results["t.py::t"], outcome=outcome, extra=extra))

    record = side(version, PASSED)
    case = unchecked.combine(attempt(WRONG, values), attempt(PASSED, {"a": values["a"]})).case
    return replace(record, results=record.results | {case.id: case})


@pytest.mark.parametrize(("c", "verdict"), [(1, Verdict.UPGRADE), (9, Verdict.HOLD)])
def test_a_configuration_that_was_always_wrong_hides_no_other(c, verdict):
    comparison = compare(tuned("1", a=1, b=5, c=1), tuned("2", a=1, b=5, c=c))
    assert comparison.verdict is verdict
    assert ("under the configuration c" in describe(comparison, ())) is (verdict is Verdict.HOLD)


def test_two_records_can_be_gated_without_a_check(project):
    for name, state in (("1", guards.ON), ("2", guards.unavailable("no cc"))):
        record = side(name, PASSED, state=state)
        writer = RecordWriter(project.root / f"{name}.jsonl", record.run)
        for case in record.cases:
            writer.add(case)
        writer.close()
    gate = ("kernelgate", "gate", "1.jsonl", "2.jsonl")
    assert project.run(*gate).returncode == Verdict.UNKNOWN
    assert project.run(*gate, "--no-guards").returncode == Verdict.UPGRADE
