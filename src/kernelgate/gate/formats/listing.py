"""Lists the findings that do not decide the verdict."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from kernelgate.gate.finding import Finding
from kernelgate.gate.verdict import Comparison
from kernelgate.records.text import count


def notes(comparison: Comparison) -> Iterator[str]:
    """One line for each sentence, with the number of cases that it is about."""
    cases = defaultdict(set)
    for finding in _undecisive(comparison):
        if finding.kind.note:
            cases[finding.kind.note, finding.sentence].add(finding.case)
    for (note, sentence), ids in cases.items():
        yield f"{note.format(count(len(ids), 'case'))}: {sentence}"


def sections(comparison: Comparison) -> dict[str, list[str]]:
    """The lines under each heading: one a finding, however many cases share it; slowest first."""
    cases: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for finding in sorted(_undecisive(comparison), key=_speed_ratio):
        if not finding.kind.note:
            cases[finding.kind.section][finding.text].append(finding.case)
    return {
        heading: [
            f"{text}{' In' if text.endswith('.') else ':'} {first}{_more(rest)}"
            for text, (first, *rest) in texts.items()
        ]
        for heading, texts in cases.items()
    }


def _undecisive(comparison: Comparison) -> Iterator[Finding]:
    for difference in comparison.differences:
        decisive = difference.decisive
        yield from (each for each in difference.findings if each not in decisive)


def _speed_ratio(finding: Finding) -> float:
    return finding.times[-1][0].median / finding.times[-1][1].median if finding.times else inf


def _more(rest: list[str]) -> str:
    return f" and {len(rest)} more" if rest else ""
