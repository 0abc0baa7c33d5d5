"""What each record changed, against the earlier records of its env on the same hardware."""

from collections.abc import Iterator
from dataclasses import dataclass

from kernelgate.gate import Change, classify
from kernelgate.gate.packages import Moved, moved_packages
from kernelgate.outcomes import Outcome
from kernelgate.records import Case, Record
from kernelgate.records.shards import own_part
from kernelgate.report.standing import Survey


@dataclass(frozen=True)
class Shift:
    before: Case
    after: Case
    change: Change


@dataclass(frozen=True)
class Entry:
    record: Record
    #: The place in `Survey.records` of the env's record before this one.
    previous: int | None
    #: The cases that an earlier record had answered too.
    repeated: int
    shifts: tuple[Shift, ...]
    packages: tuple[Moved, ...]
    #: Its suites that an earlier record ran in another version.
    revised: tuple[str, ...]
    suites: tuple[str, ...]


def history(survey: Survey) -> Iterator[Entry]:
    """One entry for each of `survey.records`. A new patch release continues its env's history."""
    pasts: dict[object, tuple[int | None, dict[str, Case], dict[str, str | None]]] = {}
    for at, record in enumerate(map(own_part, survey.records)):
        run = record.run
        line = run.env, run.arch, run.target, run.sanitizer
        previous, earlier, digests = pasts.get(line, (None, {}, {}))
        answered = {case.id: case for case in record.cases if case.outcome is not Outcome.NOT_RUN}
        again = [(earlier[id], case) for id, case in answered.items() if id in earlier]
        shifts = tuple(
            Shift(old, new, classify(old.outcome, new.outcome))
            for old, new in again
            if old.outcome is not new.outcome
        )
        names = sorted({survey.suite_of[case_id] for case_id in record.results})
        now = {suite: (run.suites or {}).get(suite) for suite in names}
        revised = tuple(suite for suite in now if digests.get(suite, now[suite]) != now[suite])
        moved = () if previous is None else moved_packages(survey.records[previous].run, run)
        yield Entry(record, previous, len(again), shifts, tuple(moved), revised, tuple(names))
        pasts[line] = at, earlier | answered, digests | now
