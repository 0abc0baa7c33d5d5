"""The lines on times and generated code that have no bearing on the verdict."""

from collections import defaultdict
from collections.abc import Iterator

from kernelgate.gate.change import Kind
from kernelgate.gate.observation import Observation, Reading
from kernelgate.gate.verdict import Comparison

_WHAT = {Kind.CODE: "the generated code of {} was", Kind.SPEED: "the times of {} were"}


def uncompared(comparison: Comparison) -> Iterator[str]:
    """One line for each reason."""
    cases = defaultdict(set)
    for case_id, found in _idle(comparison):
        if found.reading is Reading.UNCOMPARED:
            cases[found.kind, found.sentence].add(case_id)
    for (kind, why), ids in cases.items():
        yield f"{_WHAT[kind].format(_cases(len(ids)))} not compared: {why}"


def times(comparison: Comparison) -> tuple[str, ...]:
    """The largest slowdown first."""
    timed = [(case_id, found) for case_id, found in _idle(comparison) if found.times]
    timed.sort(key=lambda item: item[1].times[-1][0].median / item[1].times[-1][1].median)
    return tuple(
        f"{found.text}{', within the noise' * (found.reading is Reading.NOISY)}: {case_id}"
        for case_id, found in timed
    )


def code(comparison: Comparison, *, drift: bool) -> tuple[str, ...]:
    """One line for a change, however many cases share the kernel."""
    wanted = (Reading.DRIFT,) if drift else (Reading.WORSE_CODE, Reading.UNREAD_CODE)
    cases = defaultdict(list)
    for case_id, found in _idle(comparison):
        if found.reading in wanted:
            cases[found.text].append(case_id)
    return tuple(
        f"{text} In {first}{f' and {len(rest)} more' if rest else ''}"
        for text, (first, *rest) in cases.items()
    )


def _idle(comparison: Comparison) -> Iterator[tuple[str, Observation]]:
    for difference in comparison.differences:
        decisive = difference.decisive
        yield from ((difference.id, each) for each in difference.findings if each not in decisive)


def _cases(count: int) -> str:
    return f"{count} case{'s' * (count != 1)}"
