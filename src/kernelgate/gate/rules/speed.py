"""Finds the launches that got slower. docs/gate.md gives the reasons for these rules."""

from collections.abc import Iterator, Sequence

from kernelgate.gate.change import Change
from kernelgate.gate.finding import Finding, FindingKind, Sides, TimingRound
from kernelgate.records.model import Case, Timing
from kernelgate.records.outcomes import Outcome

TOPIC = "slower"
SLOWER = FindingKind(TOPIC, "slower", Change.REGRESSION, "Times")
UNCONFIRMED = FindingKind(TOPIC, "slower, not confirmed", Change.LOST_EVIDENCE, "Times")
UNMATCHED = FindingKind(TOPIC, "times not matched", Change.LOST_EVIDENCE, "Times")
#: Slower by more than the threshold, and by less than the spread.
NOISY = FindingKind(TOPIC, "within the noise", section="Times")
NOT_SLOWER = FindingKind(TOPIC, "not slower", section="Times")
UNCOMPARED = FindingKind(TOPIC, "not compared", note="the times of {} were not compared")

#: In microseconds, the smallest difference that CUDA events can show.
RESOLUTION = 1.0
#: This many timing rounds must agree, so a third is needed only if the first two differ.
AGREEING = 2

Pair = tuple[Timing, Timing]


def findings(sides: Sides) -> Iterator[Finding]:
    if (percent := sides.policy.slowdown) is None:
        return
    for old, new in sides.good_cases:
        if (old.timing or new.timing) and old.outcome is new.outcome is Outcome.PASSED:
            rounds = [each for each in sides.rounds if old.id in each.cases]
            yield from _of_case(old, new, percent, rounds)


def _of_case(
    old: Case, new: Case, percent: float, rounds: Sequence[TimingRound]
) -> Iterator[Finding]:
    before, after = _by_name(old), _by_name(new)
    if not (before and after):
        # A failure to time is an outcome of its own, so timing was off on that side.
        untimed = "candidate" if before else "baseline"
        yield Finding(old.id, UNCOMPARED, "", f"the {untimed} has none")
    elif (was := old.timing[0].gpu) != (now := new.timing[0].gpu):
        yield Finding(old.id, UNCOMPARED, "", f"they are from different GPUs, {was} and {now}")
    elif before.keys() != after.keys():
        was, now = (", ".join(side) for side in (before, after))
        yield Finding(old.id, UNMATCHED, "", f"the timed launches were [{was}], and are [{now}]")
    else:
        for name in before:
            again = [_pair(each, old.id, name) for each in rounds]
            yield _judge(old.id, (before[name], after[name]), again, percent)


def _by_name(case: Case | None) -> dict[str, Timing]:
    passed = case and case.outcome is Outcome.PASSED
    return {each.name: each for each in case.timing} if case and passed else {}


def _pair(timed: TimingRound, case_id: str, name: str) -> Pair | None:
    old, new = (
        _by_name(r.results.get(case_id)).get(name) for r in (timed.baseline, timed.candidate)
    )
    return (old, new) if old and new and old.gpu == new.gpu else None


def _classify(pair: Pair, percent: float) -> FindingKind:
    old, new = pair
    longer = new.median - old.median
    if longer <= max(RESOLUTION, old.median * percent / 100):
        return NOT_SLOWER
    return SLOWER if longer > max(old.spread, new.spread) else NOISY


def _was_disturbed(old: Timing, percent: float) -> bool:
    """Whether another program may have slowed the baseline, which would hide a slowdown."""
    return not old.host and old.spread > max(2 * RESOLUTION, old.median * percent / 100)


def _judge(case_id: str, first: Pair, again: Sequence[Pair | None], percent: float) -> Finding:
    """Judge one launch. The `first` times were picked for being slow, so later rounds decide."""
    times, kinds = [first], []

    def finding(kind: FindingKind, remark: str = "", *, needs_round: bool = False) -> Finding:
        sentence = _describe(times) + (f", {NOISY.label}" if kind is NOISY else remark)
        return Finding(case_id, kind, first[0].name, sentence, tuple(times), needs_round)

    if not again:
        kind = _classify(first, percent)
        if kind is SLOWER:
            remark = "; to confirm it, let the gate run both sides"
            return finding(UNCONFIRMED, remark, needs_round=True)
        return finding(kind, needs_round=kind is NOISY or _was_disturbed(first[0], percent))
    for pair in again:
        if not pair:
            return finding(UNMATCHED, "; a side gave no time when it was run again")
        times.append(pair)
        kinds.append(_classify(pair, percent))
        if kinds.count(SLOWER) == AGREEING:
            return finding(SLOWER)
        if len(kinds) - kinds.count(SLOWER) == AGREEING:
            return finding(NOT_SLOWER if NOT_SLOWER in kinds else NOISY)
    return finding(UNCONFIRMED, needs_round=True)


def _describe(times: Sequence[Pair]) -> str:
    (old, new), *rounds = times
    text = f"{_figure(old)} -> {_figure(new)}, {_percent(old, new)}"
    again = ", ".join(_percent(*pair) for pair in rounds)
    return f"{text}; timed again {again}" if rounds else text


def _figure(timing: Timing) -> str:
    host = ", with the host's time" if timing.host else ""
    return f"{timing.median:.1f} us (spread {timing.spread:.1f}{host})"


def _percent(old: Timing, new: Timing) -> str:
    return f"{new.median / old.median - 1:+.1%}"
