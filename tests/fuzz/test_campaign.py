"""The search, the reducer and the grouping, on planted bugs in a stand-in for the compiler."""

import json
import time
from dataclasses import replace

import pytest

from kernelgate.errors import InputError
from kernelgate.fuzz.campaign import Campaign
from kernelgate.fuzz.findings import Findings, read_failures
from kernelgate.fuzz.interpret import answers, initial
from kernelgate.fuzz.main import exit_code
from kernelgate.fuzz.program import Node
from kernelgate.fuzz.results import Result, cause
from kernelgate.fuzz.script import script
from kernelgate.fuzz.tasks import Answer, Job
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.outcomes import Outcome
from kernelgate.suites.generated.languages import LANGUAGES

LANGUAGE = LANGUAGES["cutlass-dsl"]
PASSED, WRONG = Result(Outcome.PASSED), Result(Outcome.WRONG, "y[0]: got 1, want 2")


def planted_in_loops(program):
    """A planted bug: an exchange is wrong inside any loop."""
    loops = program.body.find("for", "while")
    return WRONG if any(loop.find("exchange") for loop in loops) else PASSED


def planted_in_atomics(program):
    """A planted bug: no atomic compiles, and the error names its buffer."""
    atomics = program.body.find("atomic")
    message = atomics and f"/tmp/a.py:{len(atomics)}: error: no atomic on {atomics[0].name}"
    return Result(Outcome.COMPILE_ERROR, message) if atomics else PASSED


class Workers:
    """Does one task at each call, in this process."""

    size = 8

    def __init__(self, planted, language):
        self.planted, self.language, self.tasks, self.done = planted, language, [], []
        self.submit = self.tasks.append

    def replies(self, seconds):
        self.done.append(task := self.tasks.pop(0))
        if not isinstance(task, Job):
            task.reduction.advance(task.results, self.language.allowed(task.avoided))
            return [(task, task.reduction)]
        programs = {n: p or self.language.program(n, ()) for n, p in task.programs.items()}
        return [(task, Answer(n, self.planted(program))) for n, program in programs.items()]


def run(folder, planted, seed=None, *, language=LANGUAGE, issues=(), share=1, **fields):
    """Search the 8 seeds from `seed`, and reduce. Returns the campaign and its summary."""
    campaign = Campaign(language, issues, (), Workers(planted, language), seed, **fields)
    findings = Findings(folder, campaign, "sm_90a", env="old", version="1")
    campaign.log = findings.log
    for _ in campaign.run(time.monotonic(), 600, share):
        campaign.next_seed = None
    return campaign, findings.write(0)


def only(first, planted):
    """Of 8 seeds, just the first keeps the planted bug."""
    others = {LANGUAGE.program(seed, ()) for seed in range(first + 1, first + 8)}
    return lambda each: PASSED if each in others else planted(each)


def first_seed(planted):
    return next(seed for seed in range(200) if planted(LANGUAGE.program(seed, ())).failed)


def issue(id, outcome=Outcome.WRONG, message=""):
    return replace(read_known_issues()[0], id=id, outcome=outcome, message=message)


def test_a_wrong_result_becomes_a_short_script_with_a_control_and_is_counted(tmp_path):
    seed = first_seed(planted_in_loops)
    triggers = {
        "planted": lambda program: planted_in_loops(program).failed,
        "only-before-reduction": lambda program: len(program.outputs) > 1,
    }
    issues = [*map(issue, [*triggers, "no-trigger"]), issue("no-wrong-result", Outcome.HANG)]
    language = replace(LANGUAGE, triggers=triggers)
    planted = only(seed, planted_in_loops)
    campaign, summary = run(tmp_path, planted, seed, language=language, issues=issues)
    (failure,) = campaign.failures
    assert planted_in_loops(failure.reduction.program).failed
    assert planted_in_loops(failure.reduction.control).good
    assert sum(not isinstance(task, Job) for task in campaign.workers.done) <= 12
    for name in ("failing.py", "control.py"):
        text = (tmp_path / f"seed-{seed}" / name).read_text()
        assert len(text.splitlines()) <= 40
        assert "kernelgate" not in text
    assert list(summary["groups"]) == ["wrong: like the known issue planted"]
    met = {"count": 1, "listed": 3, "with_trigger": 2, "met": {"planted": [seed]}}
    assert summary["rediscovered"] == met
    assert campaign.met == {"planted"}


def test_one_error_is_one_group_which_is_reduced_later_with_no_gpu(tmp_path):
    def planted(program):
        return result if (result := planted_in_atomics(program)).failed else WRONG

    campaign, summary = run(tmp_path, planted, 0, share=0)
    assert "compile-error: error no atomic on (not reduced)" in summary["groups"]
    logged = map(json.loads, (tmp_path / "failures.jsonl").read_text().splitlines())
    assert [each["seed"] for each in logged] == list(range(8))

    language = replace(LANGUAGE, triggers={"planted": lambda p: planted_in_atomics(p).failed})
    issues = [issue("planted", Outcome.COMPILE_ERROR, "no atomic")]
    fields = {"failures": list(read_failures(tmp_path, "old", "1")), "launches": False}
    _, summary = run(later := tmp_path / "b", planted, language=language, issues=issues, **fields)
    (failure,) = summary["groups"].pop("compile-error: like the known issue planted")
    assert 1 + len(failure["others"]) == campaign.outcomes[Outcome.COMPILE_ERROR] > 1
    assert list(summary["groups"]) == ["wrong (not reduced)"]
    assert summary["rediscovered"]["count"] == 0
    assert '"cuda"' not in (later / f"seed-{failure['seed']}" / "failing.py").read_text()
    assert sum(each.reduction.finished for each in read_failures(later, "old", "1")) == 1
    assert not any(each.reduction.finished for each in read_failures(later, "new", "1"))


def test_a_damaged_folder_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text("[]")
    with pytest.raises(InputError, match=r"summary\.json is not as"):
        list(read_failures(tmp_path, "old", "1"))


def test_a_failure_that_does_not_repeat_is_kept_whole(tmp_path):
    results = iter([WRONG])
    campaign, summary = run(tmp_path, lambda program: next(results, PASSED), 0)
    assert list(summary["groups"]) == ["wrong (did not repeat alone)"]
    assert campaign.failures[0].reduction.program == LANGUAGE.program(0, ())


@pytest.mark.parametrize(
    ("version", "again", "launches", "code"),
    [
        ("1", "passed", True, 1),
        ("2", "passed", True, 0),
        ("2", "machine-error", True, 3),
        ("2", "compiled", False, 3),
    ],
)
def test_another_version_is_judged_by_its_own_results(tmp_path, version, again, launches, code):
    results = iter([WRONG])
    run(tmp_path, lambda program: next(results, PASSED), 0, share=0)
    fields = {"failures": list(read_failures(tmp_path, "old", version)), "launches": launches}
    campaign, _ = run(tmp_path / "b", lambda program: Result(Outcome(again)), **fields)
    assert exit_code(campaign, searched=False) == code


def test_a_seed_that_outlasts_the_run_is_named(tmp_path):
    campaign = Campaign(LANGUAGE, (), (), Workers(None, LANGUAGE), 5)
    assert list(campaign.run(time.monotonic() - 60, 1, 0)) == []
    assert Findings(tmp_path, campaign, "sm_90a").write(0)["unanswered"] == [5]


def test_seeds_that_have_begun_are_finished_after_the_deadline():
    workers = Workers(lambda program: PASSED, LANGUAGE)
    campaign = Campaign(LANGUAGE, (), (), workers, 0)
    assert len(list(campaign.run(time.monotonic() - 2, 1, 0))) == 1
    assert campaign.outcomes == {Outcome.PASSED: 1}


@pytest.mark.parametrize("at_mismatch", [False, True])
def test_a_script_has_the_inputs_and_asserts_the_answer(at_mismatch):
    program = LANGUAGE.program(1, ())
    emitter, wanted = LANGUAGE.emitter(program), answers(program)
    emitter.source = lambda arch: ""
    mismatches = [(program.outputs[-1], 0, 77, 0)] * at_mismatch
    text = script(emitter, "sm_90a", mismatches).replace('"cuda"', '"cpu"')

    def launch(*tensors):
        for buffer, tensor in zip(program.buffers, tensors, strict=True):
            assert tensor.tolist() == initial(buffer).tolist()
            assert tensor.stride() == buffer.strides
            tensor.copy_(wanted.get(buffer.name, tensor))

    exec(text, {"launch": launch})
    with pytest.raises(AssertionError, match=r"got .*, want"):
        exec(text, {"launch": lambda *tensors: None})


def test_a_program_of_only_loads_and_stores_has_a_named_group():
    body = Node("body", args=(Node("store", args=(Node("load"),)),))
    assert cause(replace(LANGUAGE.program(0, ()), body=body), WRONG) == "wrong: loads and stores"
