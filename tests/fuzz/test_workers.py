"""The pool's processes, on stand-ins that crash and hang, and a worker's guards, on the CPU."""

import contextlib
import os
import signal

import pytest

from kernelgate.errors import MachineError
from kernelgate.fuzz import pool
from kernelgate.fuzz.interpret import answers
from kernelgate.fuzz.pool import DEADLINES, Entered, Pool
from kernelgate.fuzz.results import Result
from kernelgate.fuzz.tasks import Answer, Job
from kernelgate.machine.hardware import Target
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.suites.generated import worker
from kernelgate.suites.generated.languages import LANGUAGES

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

CRASHES, HANGS, FAULTS, BREAKS_ITS_PACK, IS_REFUSED, BREAKS_THE_WORKER = range(10, 16)


def work(job, send):
    """A result's message is the id of its process."""
    if BREAKS_THE_WORKER in job.programs:
        os.write(2, b"no such module\n")
        os._exit(1)
    send(Entered(Phase.COMPILE))
    if BREAKS_ITS_PACK in job.programs:
        os._exit(7)
    for number in job.programs:
        send(Entered(Phase.LAUNCH if number == HANGS else Phase.COMPILE, number))
        os.write(2, f"chatter\nerror: in pass {number}\n".encode())
        if number in (CRASHES, HANGS):
            os.kill(os.getpid(), signal.SIGKILL if number == CRASHES else signal.SIGSTOP)
        outcome = {FAULTS: Outcome.FAULT, IS_REFUSED: Outcome.COMPILE_ERROR}.get(number)
        send(Answer(number, Result(outcome or Outcome.PASSED, str(os.getpid()))))


def results_of(folder, *jobs):
    deadlines, found = DEADLINES | {Phase.LAUNCH: 0.2}, []
    with contextlib.closing(Pool(work, 1, folder, deadlines=deadlines)) as workers:
        for job in jobs:
            workers.submit(job if isinstance(job, Job) else Job(dict.fromkeys(job)))
        while workers.tasks:
            found += [(reply.number, reply.result) for _, reply in workers.replies(0.05)]
    assert len(dict(found)) == len(found)
    return dict(found)


def test_a_crash_or_a_hang_is_only_its_own_programs_result(tmp_path):
    results = results_of(tmp_path, [0, CRASHES, 1, HANGS, 2], [3, 4, BREAKS_ITS_PACK, 5])
    assert [results.pop(number).outcome for number in range(6)] == [Outcome.PASSED] * 6
    assert {n: (r.outcome, r.message, r.before_launch) for n, r in results.items()} == {
        CRASHES: (
            "crash",
            "the process was killed by SIGKILL in the compile phase\nerror: in pass 10",
            True,
        ),
        HANGS: ("hang", "no end to the launch phase within 0.2 s\nerror: in pass 11", False),
        BREAKS_ITS_PACK: ("crash", "the process exited with 7 in the compile phase", True),
    }


def test_a_process_lasts_until_a_fault_or_a_job_that_needs_a_fresh_one(tmp_path):
    results = results_of(tmp_path, [0], [IS_REFUSED, FAULTS, 1], Job({2: None}, fresh=True))
    first = results[0].message
    assert results[IS_REFUSED].message == f"{first}\nerror: in pass 14"
    assert results[FAULTS].message == first
    assert len({first, results[1].message, results[2].message}) == 3


def test_a_long_run_empties_its_cache_and_its_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_RENEWAL", 0)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "kernel").touch()
    results = results_of(tmp_path, [0], [1])
    assert results[0].message != results[1].message
    assert not list((tmp_path / "cache").iterdir())


def test_a_worker_that_cannot_start_is_no_programs_failure(tmp_path):
    with pytest.raises(MachineError, match="no such module"):
        results_of(tmp_path, [BREAKS_THE_WORKER])


@pytest.mark.parametrize(
    ("bug", "outcome", "has_values"),
    [
        ("", Outcome.PASSED, False),
        ("writes nothing", Outcome.WRONG, True),
        ("writes once", Outcome.WRONG, True),
        ("writes an input", Outcome.FAULT, False),
        ("does not compile", Outcome.COMPILE_ERROR, False),
    ],
)
def test_a_worker_judges_a_launch(monkeypatch, bug, outcome, has_values):
    program, launches, sent = LANGUAGES["triton"].program(1, ()), [], []
    wanted = answers(program)

    def launch(*tensors):
        launches.append(bug)
        for buffer, tensor in zip(program.buffers, tensors, strict=True):
            if buffer.name not in wanted and bug == "writes an input":
                tensor.fill_(99)
            if buffer.name in wanted and bug != "writes nothing" and launches != ["writes once"]:
                tensor.copy_(wanted[buffer.name])

    def build(*_):
        assert bug != "does not compile"
        return launch

    monkeypatch.setattr(worker, "build_alone", build)
    worker.work("triton", Target("cpu", runs=True), Job({1: None}), sent.append)
    assert sent[-1].result.outcome is outcome
    assert bool(sent[-1].result.mismatches) is has_values
    assert "load" in sent[-1].names
    for name, place, got, want in sent[-1].result.mismatches:
        assert got != want == wanted[name].flatten()[place].item()
