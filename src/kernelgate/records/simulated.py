"""Counts the cases that a simulated GPU could not follow to their end."""

import re
from collections import Counter
from collections.abc import Iterator

from kernelgate.records.model import Record
from kernelgate.records.text import count

#: A sentence names this many places.
_PLACES = 3


def split_stop(stopped: str) -> tuple[str, str]:
    """The place and the type of error in a `Simulation.stopped`."""
    parts = re.match(r"(.*?:\d+): ([^:]*)", stopped)
    return (parts[1], parts[2]) if parts else (stopped, "")


def stops(record: Record) -> Counter[str]:
    """The number of cases that stopped early at each place."""
    found = (case.simulation.stopped for case in record.cases if case.simulation)
    return Counter(sorted(split_stop(each)[0] for each in found if each))


def unseen(record: Record) -> Counter[str]:
    """The number of cases for each source of kernels that cannot be seen."""
    found = (case.simulation.unseen for case in record.cases if case.simulation)
    return Counter(sorted(source for sources in found for source in sources))


def describe_gaps(record: Record) -> Iterator[str]:
    if places := stops(record):
        named = [f"{number} at {place}" for place, number in places.most_common(_PLACES)]
        if rest := places.most_common()[_PLACES:]:
            named.append(f"{sum(number for _, number in rest)} elsewhere")
        yield f"{count(places.total(), 'case')} stopped early without a GPU ({'; '.join(named)})"
    if sources := unseen(record):
        cases = sum(bool(case.simulation and case.simulation.unseen) for case in record.cases)
        named = [f"{number} from {source}" for source, number in sources.most_common()]
        yield f"{count(cases, 'case')} had kernels that cannot be seen ({'; '.join(named)})"
