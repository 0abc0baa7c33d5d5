"""The order of cases, and their way to the workers, against a model of xdist's worker."""

import json
from collections import deque
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from kernelgate.runner.isolation.messages import Planned
from kernelgate.runner.xdist.ordering import earlier_seconds, units
from kernelgate.runner.xdist.scheduler import Scheduler


def planned(groups, timed=(), for_kernel=True):
    return [
        Planned(f"a[{n}]", "", "", group=group.strip("-"), timed=n in timed, for_kernel=for_kernel)
        for n, group in enumerate(groups)
    ]


class Worker:
    """It starts a case only once it has the next, and takes a repeated one for a signal."""

    shutting_down = False

    def __init__(self):
        self.queue, self.ran, self.clock = deque(), [], 0.0

    def send_runtest_some(self, indices):
        self.queue += indices

    def is_signalled(self):
        return self.ran[-1:] == [self.queue[0]]


def run(cases, count, *, independent=True, seconds=None, failing=(), kernels=0):
    """The cases that each worker ran, and when the last ended.

    The cases take `kernels` in turn. Each is compiled once, in a second, while other workers wait.
    """
    cost = [(seconds or {}).get(index, 0.001) for index in range(len(cases))]
    compiled = {}
    order = units(cases, {}, count, independent=independent)
    scheduler, workers = Scheduler(cases, order, count, not independent), []
    for _ in range(count):
        workers.append(worker := Worker())
        scheduler.add_node(worker)
        scheduler.add_node_collection(worker, [case.nodeid for case in cases])
    scheduler.schedule()

    def end(worker):
        if worker.is_signalled():
            return worker.clock
        index = worker.queue[0]
        ready = compiled.setdefault(index % kernels, worker.clock + 1) if kernels else 0
        return max(ready, worker.clock) + cost[index]

    now = 0.0
    while not scheduler.tests_finished:
        worker = min((each for each in workers if len(each.queue) > 1), key=end)
        began, now = worker.clock, end(worker)
        for each in workers:
            each.clock = now if each is worker or len(each.queue) < 2 else each.clock
        if not worker.is_signalled():
            worker.ran.append(worker.queue[0])
            digests = [str(worker.queue[0] % kernels)] if kernels else []
            scheduler.note_kernels(worker, digests, now - began)
            scheduler.note_outcome(worker, failed=worker.queue[0] in failing)
        index = worker.queue.popleft()
        scheduler.mark_test_complete(worker, index, cost[index])
    return [worker.ran for worker in workers], now


@given(st.text("abc---", max_size=60), st.integers(1, 5), st.booleans(), st.booleans(), st.data())
def test_each_case_runs_once_and_a_group_stays_whole(groups, count, independent, kernel, data):
    some = st.sets(st.integers(0, 59))
    cases, failing = planned(groups, data.draw(some), kernel), data.draw(some)
    kernels = data.draw(st.integers(0, 5))
    ran, _ = run(cases, count, independent=independent, failing=failing, kernels=kernels)
    assert sorted(index for each in ran for index in each) == list(range(len(groups)))
    for group in set(groups) - {"-"}:
        members = {n for n, each in enumerate(groups) if each == group}
        if not (kernel and members & failing):
            assert any(members <= set(each) for each in ran)


def test_nothing_waits_behind_a_long_compile():
    seconds = {0: 80} | dict.fromkeys(range(1, 9), 10)
    assert run(planned("-" * 9), 2, seconds=seconds)[1] == 80


def test_a_kernel_whose_cases_keep_hanging_is_spread_out():
    hangs = {"seconds": dict.fromkeys(range(16), 15), "failing": range(16)}
    assert run(planned("a" * 16), 8, **hangs)[1] <= 5 * 15
    assert run(planned("a" * 16, for_kernel=False), 8, **hangs)[1] == 16 * 15


def test_unmarked_neighbours_go_to_one_worker():
    ran, _ = run(planned("-" * 30), 3, independent=False, seconds={0: 5, 10: 5, 20: 5})
    assert [each[:5] for each in ran] == [list(range(n, n + 5)) for n in (0, 10, 20)]


def test_workers_do_not_wait_for_each_other_at_every_kernel():
    cases = planned("-" * 64 * 16)
    assert run(cases, 8, independent=False, kernels=64)[1] < 2 * 64 / 8  # In step, 64.


def test_cases_with_a_shared_fixture_for_a_parameter_keep_their_order():
    cases = [replace(case, keeps_order=True) for case in planned("-" * 64)]
    ran, _ = run(cases, 2, independent=False, kernels=16)
    assert [each[:16] for each in ran] == [list(range(16)), list(range(32, 48))]


def test_the_longest_group_is_first_and_what_is_timed_is_last():
    seconds = {"a[1]": 1, "a[2]": 30, "a[3]": 1, "a[4]": 20}
    order = units(planned("-abba-", timed={0, 2}), seconds, 2, independent=True)
    assert order == [[3, 2], [1, 4], [5], [0]]


def test_a_dead_workers_cases_go_to_another():
    scheduler, dead, other = Scheduler(planned("aaa"), [[0, 1, 2]], 2, True), Worker(), Worker()
    for worker in (dead, other):
        scheduler.add_node(worker)
        scheduler.add_node_collection(worker, "012")
    scheduler.schedule()
    assert scheduler.remove_node(dead) == "0"
    assert list(other.queue) == [1, 2]


def test_earlier_times_are_the_longest_and_a_bad_record_is_passed_over(tmp_path):
    lines = {
        "cold": json.dumps({"id": "a", "seconds": {"compile": 6, "launch": 1, "wait": 50}}),
        "warm": json.dumps({"id": "a", "seconds": {"launch": 1}}),
        "bad": "[",
        "bad.gz": "[",
    }
    for name, line in lines.items():
        (tmp_path / name).write_text(line)
    assert earlier_seconds(tmp_path / name for name in [*lines, "absent"]) == {"a": 7}
