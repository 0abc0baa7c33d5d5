"""Lists the toolchain's deprecation warnings that are new on the candidate. They never block."""

from collections.abc import Iterator

from kernelgate.gate.finding import Finding, FindingKind, Sides
from kernelgate.records import Record

TOPIC = "deprecations"
DEPRECATED = FindingKind(TOPIC, "deprecated", section="What breaks next")


def findings(sides: Sides) -> Iterator[Finding]:
    """Over the whole run, since a memoised build warns only in the first case that needs it."""
    known = _warnings(sides.baseline)
    for warning, case_id in _warnings(sides.candidate).items():
        if warning not in known:
            yield Finding(case_id, DEPRECATED, "", f"{warning.rstrip('.')}.")


def _warnings(record: Record) -> dict[str, str]:
    """Each warning, with the id of the first case that has it."""
    found: dict[str, str] = {}
    for case in record.cases:
        recorded = (case.extra or {}).get(TOPIC)
        for warning in recorded if isinstance(recorded, list) else ():
            found.setdefault(str(warning), case.id)
    return found
