"""Timed cases on a simulated GPU. test_timing_on_gpu.py has a real one."""

import fcntl
import os
import threading

import pytest
import torch

from kernelgate.case import deadlines
from kernelgate.checks.gpu import Gpu
from kernelgate.checks.timing import gpu_lock
from kernelgate.errors import MachineError
from kernelgate.machine.hardware import Target
from kernelgate.records.outcomes import Phase
from support.dsl import write_dsl
from support.project import eventually
from support.simulated_gpu import TORCH

HEAD = """
import os, subprocess, sys, time, types, unittest
import pytest, torch
from kernelgate.case.phases import phase
from kernelgate.checks.timing.plain import timed_block

timed = pytest.mark.kernelgate_timed
"""

CASES = """
import cutlass

def late(microseconds):
    time.sleep(0.002)  # The host's latency.
    torch.enqueue(microseconds)

kernel = cutlass.compile(late)
calls = []

@timed("first")
def test_launches():
    torch.enqueue(5000)  # Its inputs.
    kernel(100)
    kernel(300)
    torch.synchronize()

@timed
def test_block():
    with timed_block():
        assert torch.queued[-3:] in ([], ["spin", "read 4000", "event"])
        kernel(100)
        torch.enqueue(20)
    torch.synchronize()

@timed
def test_whole(): torch.enqueue(700)

@timed
def test_waits():
    torch.enqueue(700)
    torch.synchronize()

def test_unmarked(): kernel(100)

@timed
def test_wrong(): assert not kernel

@timed
def test_wrong_later():
    calls.append(kernel(100))
    assert len(calls) < 3

@pytest.fixture
def spoiled():
    yield
    raise RuntimeError

@timed
def test_teardown_fails(spoiled): pass

class TestUnit(unittest.TestCase):
    @timed
    def test_unit(self): self.assertTrue(False)
"""

TURNS = """
def log(*words):
    with open("log", "a") as file: print(*words, file=file)

def work(name, seconds):
    log("start", name)
    time.sleep(seconds)
    log("end", name)

@pytest.mark.parametrize("n", range(16))
def test_ordinary(n):
    if n % 4 == 0:
        with phase("compile"): time.sleep(0.05)
    work("ordinary", 0.03)
"""


@pytest.fixture
def simulated(project, fake_driver, tmp_path):
    project.write(torch=TORCH)
    write_dsl(project.root)
    project.env |= {"CUDA_VISIBLE_DEVICES": "0", "TMPDIR": str(tmp_path)}
    return project


@pytest.fixture
def locks(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    return gpu_lock.GpuLock


def test_plain_tests_are_timed_once_they_pass(simulated):
    simulated.write(test_a=HEAD + CASES)
    simulated.pytest()
    times = {
        case.id.rpartition("::")[2]: {each.name: each.median for each in case.timing}
        for case in simulated.record.cases
        if case.timing
    }
    assert times.pop("test_waits")["whole test"] > 700
    assert times == {
        "test_launches": {"first": 100, "launch 2": 300},
        "test_block": {"launch 1": 120},
        "test_whole": {"whole test": 700},
    }
    assert [c.id for c in simulated.record.cases if any(each.host for each in c.timing)] == [
        "test_a.py::test_waits"
    ]
    (timing,) = simulated.case("test_whole").timing
    assert (timing.spread, timing.gpu) == (0, "Fake H100")
    assert timing.samples >= 7
    assert simulated.case("test_wrong_later").outcome == "wrong"
    assert "repeated for its timing" in simulated.case("test_wrong_later").message


@pytest.mark.parametrize("how", ["option", "no GPU"])
def test_nothing_is_timed(simulated, how):
    simulated.write(test_a=HEAD + "@timed\ndef test_a(): pass")
    simulated.env |= {"FAKE_INIT_STATUS": "100"} if how == "no GPU" else {}
    simulated.pytest(*(["--kernelgate-no-timing"] if how == "option" else []))
    assert (simulated.case("test_a").outcome, simulated.case("test_a").timing) == ("passed", ())


def test_a_measurement_is_alone_among_workers(simulated):
    timed = """
@timed
@pytest.mark.parametrize("n", range(2))
def test_timed(n, again=set()):
    if n in again: work("timed", 0.001)
    again.add(n)
"""
    simulated.write(test_a=HEAD + timed + TURNS)
    with simulated.start(*simulated.pytest_args("--kernelgate=other.jsonl", "-kordinary")) as other:
        simulated.pytest("-n2")
        assert other.wait() == 0
    assert set(simulated.outcomes.values()) == {"passed"}
    running = []
    for step, name in map(str.split, (simulated.root / "log").read_text().splitlines()):
        running.append(name) if step == "start" else running.remove(name)
        assert running == ["timed"] or "timed" not in running
    assert simulated.case("test_timed[1]").timing


def test_waiting_is_no_hang_and_a_compile_holds_nobody_up(simulated, locks):
    source = """
def test_compiles():
    with phase("compile"):
        open("compiling", "w").close()
        while not os.path.exists("go"): time.sleep(0.01)

def test_starts_a_run():
    args = ["--kernelgate=inner.jsonl", "-okernelgate_preload=", "-ktest_inner"]
    assert subprocess.run([sys.executable, "-m", "pytest", *args]).returncode == 0
test_starts_a_run = pytest.mark.kernelgate_deadline("launch", 60)(test_starts_a_run)

@timed
def test_inner(): pass
"""
    simulated.write(test_a=HEAD + source)
    with simulated.start(*simulated.pytest_args("--kernelgate-deadline=1")) as run:
        assert eventually((simulated.root / "compiling").exists)
        with locks().alone():
            (simulated.root / "go").touch()
            threading.Event().wait(1.5)
        run.communicate()
    assert set(simulated.outcomes.values()) == {"passed"}
    assert simulated.case("test_compiles").seconds["wait"] > 1


def test_no_wait_lasts_for_ever(locks, monkeypatch):
    monkeypatch.setattr(gpu_lock, "TIMEOUT", 0.05)
    stuck, other = locks(), locks()
    stuck.share()
    with pytest.raises(MachineError, match="others kept the GPU"), other.alone():
        pass
    with stuck.alone():
        other.share()  # It goes on without the lock.


def test_each_gpu_has_its_own_lock(locks, monkeypatch, tmp_path):
    with locks().alone():
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
        second = locks()
        descriptor = os.open(tmp_path / "kernelgate-gpu-1", os.O_RDONLY)
        with second.alone(), pytest.raises(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)


def test_each_sample_has_the_whole_deadline(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(deadlines.time, "monotonic", lambda: now[0])
    clock = deadlines.Clock({Phase.LAUNCH: 10}, Phase.LAUNCH)
    for _ in range(3):
        clock.enter(Phase.TIMING)
        now[0] += 9
        assert clock.remaining() == 1
        clock.enter(Phase.LAUNCH)
    clock.enter(Phase.TIMING)
    now[0] += 11
    assert clock.remaining() < 0


def test_a_replay_starts_from_the_same_values_and_spares_the_results():
    gpu, seen = Gpu(Target("cpu", runs=True)), []
    gpu.max_replays = 1

    def double(x, loose):
        seen.append((x.item(), loose.item()))
        x *= 2
        loose *= 2

    x, loose = gpu.inout(torch.ones(1)), torch.full((1,), 5.0)
    gpu.launch(double, x, loose)
    gpu.launch(double, x, loose)
    (replay,) = gpu.replays
    for _ in range(2):
        replay.reset()
        replay.launch()
    assert seen[4:] == [(1, 5), (1, 5)]
    assert (x.item(), loose.item()) == (4, 20)
    gpu.release()
