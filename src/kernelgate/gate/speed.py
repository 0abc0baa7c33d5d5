"""Whether a launch got slower. docs/timing.md gives the reasons for these rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelgate.gate.change import Kind
from kernelgate.gate.observation import Observation, Reading
from kernelgate.outcomes import Outcome
from kernelgate.records import Case, Record
from kernelgate.records.timing import Timing

#: Microseconds. Events tell no smaller difference from none.
RESOLUTION = 1.0
#: So many turns must agree, so there is a third only after a split.
AGREEING = 2

Pair = tuple[Timing, Timing]


@dataclass(frozen=True)
class Turn:
    """Some cases, timed again on the baseline and then on the candidate."""

    cases: frozenset[str]
    baseline: Record
    candidate: Record


def observe(old: Case, new: Case, percent: float, turns: Sequence[Turn]) -> Iterator[Observation]:
    if not ((old.timing or new.timing) and old.outcome is new.outcome is Outcome.PASSED):
        return
    before, after = _by_name(old), _by_name(new)
    if not (before and after):
        # A failure to time is an outcome of its own, so this side was never asked to.
        yield _of_case(Reading.UNCOMPARED, f"the {'candidate' if before else 'baseline'} has none")
    elif (models := (old.timing[0].gpu, new.timing[0].gpu))[0] != models[1]:
        yield _of_case(
            Reading.UNCOMPARED, "they are from different GPUs, {} and {}".format(*models)
        )
    elif before.keys() != after.keys():
        launches = (f"[{', '.join(side)}]" for side in (before, after))
        yield _of_case(Reading.UNTIMED, "the timed launches were {}, and are {}".format(*launches))
    else:
        own = [turn for turn in turns if old.id in turn.cases]
        for name in before:
            again = [_pair(turn, old.id, name) for turn in own]
            yield _judge((before[name], after[name]), again, percent)


def _by_name(case: Case | None) -> dict[str, Timing]:
    passed = case and case.outcome is Outcome.PASSED
    return {each.name: each for each in case.timing} if case and passed else {}


def _of_case(reading: Reading, sentence: str) -> Observation:
    return Observation(Kind.SPEED, reading, "", sentence)


def _pair(turn: Turn, case_id: str, name: str) -> Pair | None:
    old, new = (_by_name(r.results.get(case_id)).get(name) for r in (turn.baseline, turn.candidate))
    return (old, new) if old and new and old.gpu == new.gpu else None


def _look(pair: Pair, percent: float) -> Reading:
    old, new = pair
    longer = new.median - old.median
    if longer <= max(RESOLUTION, old.median * percent / 100):
        return Reading.NOT_SLOWER
    return Reading.SLOWER if longer > max(old.spread, new.spread) else Reading.NOISY


def _was_disturbed(old: Timing, percent: float) -> bool:
    """Another program may have slowed the baseline, which would hide a slowdown."""
    return not old.host and old.spread > max(2 * RESOLUTION, old.median * percent / 100)


def _judge(first: Pair, again: Sequence[Pair | None], percent: float) -> Observation:
    """The first pair was picked for being slow, so it has no vote once there are turns."""
    times, looks = [first], []

    def found(reading: Reading, remark: str = "", *, unsettled: bool = False) -> Observation:
        sentence = _describe(times) + remark
        name = first[0].name
        return Observation(Kind.SPEED, reading, name, sentence, tuple(times), unsettled)

    if not again:
        look = _look(first, percent)
        if look is Reading.SLOWER:
            remark = "; to confirm it, let the gate run both sides"
            return found(Reading.UNCONFIRMED, remark, unsettled=True)
        return found(look, unsettled=look is Reading.NOISY or _was_disturbed(first[0], percent))
    for pair in again:
        if not pair:
            return found(Reading.UNTIMED, "; a side gave no time when it was run again")
        times.append(pair)
        looks.append(_look(pair, percent))
        others = [look for look in looks if look is not Reading.SLOWER]
        if len(looks) - len(others) == AGREEING:
            return found(Reading.SLOWER)
        if len(others) == AGREEING:
            return found(Reading.NOT_SLOWER if Reading.NOT_SLOWER in others else Reading.NOISY)
    return found(Reading.UNCONFIRMED, unsettled=True)


def _describe(times: Sequence[Pair]) -> str:
    (old, new), *turns = times
    text = f"{_figure(old)} -> {_figure(new)}, {_percent(old, new)}"
    return f"{text}; in turn {', '.join(_percent(*pair) for pair in turns)}" if turns else text


def _figure(timing: Timing) -> str:
    host = ", with the host's time" if timing.host else ""
    return f"{timing.median:.1f} us (spread {timing.spread:.1f}{host})"


def _percent(old: Timing, new: Timing) -> str:
    return f"{new.median / old.median - 1:+.1%}"
