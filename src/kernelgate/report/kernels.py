"""Which cases the gate must see together to judge their generated code, and what of it matters."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelgate.gate.code import stake
from kernelgate.gate.kernel_pairs import key
from kernelgate.grouping import connected
from kernelgate.outcomes import EVIDENCE
from kernelgate.records import Case, Record
from kernelgate.records.code import Code


@dataclass(frozen=True, eq=False)
class Family:
    """Cases that share kernels in some record, and in which one kernel could lose to another."""

    #: Numbers for its cases and its kernels' names, so that families of one shape are alike.
    places: Mapping[str, int]
    names: Mapping[str, int]
    #: Names alone say which kernel is which, so equal digests on two sides add nothing.
    named: bool

    def traits(self, cases: Iterable[Case], listed: Container[str]) -> Hashable:
        """Of one record's results in it, in their order. Only those `listed` count as cases."""
        numbers: dict[str | None, int] = {None: 0}

        def identity(digest: str | None) -> Hashable:
            return numbers.setdefault(digest, len(numbers)) if self.named else digest

        return tuple(
            (
                self.places[case.id],
                case.id in listed,
                case.outcome in EVIDENCE,
                *(
                    (self.names[code.name], identity(code.digest), stake(code))
                    for code in case.code
                ),
            )
            for case in cases
        )


def contested(records: Sequence[Record]) -> dict[str, Family]:
    """By case id. No change in the kernels of any other case can hold an upgrade."""
    results = defaultdict(list)
    for record in records:
        for case in record.results.values():
            if case.code:
                results[case.id].append(case)
    families: dict[str, Family] = {}
    for ids in map(sorted, connected(_ties(records))):
        kernels = [code for case_id in ids for case in results[case_id] for code in case.code]
        if len(set(map(stake, kernels))) > 1:
            named = all(_is_named(results[case_id]) for case_id in ids) and _are_plain(kernels)
            family = Family(_numbered(ids), _numbered(code.name for code in kernels), named)
            families |= dict.fromkeys(ids, family)
    return families


def _numbered(texts: Iterable[str]) -> dict[str, int]:
    return {text: at for at, text in enumerate(dict.fromkeys(texts))}


def _ties(records: Sequence[Record]) -> Iterator[tuple[str, Hashable]]:
    """A kernel ties the cases of one record. A case whose kernels were not read stands alone."""
    for number, record in enumerate(records):
        for case in record.results.values():
            for code in case.code:
                yield case.id, (number, key(code)) if code.digest else case.id


def _are_plain(kernels: Sequence[Code]) -> bool:
    """All were read, and the same machine code has the same stake everywhere."""
    stakes = {(key(code), stake(code)) for code in kernels if code.digest}
    return len(stakes) == len(dict(stakes)) and not any(code.unread for code in kernels)


def _is_named(results: Iterable[Case]) -> bool:
    names = {tuple(code.name for code in case.code) for case in results}
    return all(len(each) == 1 for each in names) or (
        len(names) == 1 and all(len(set(each)) == len(each) for each in names)
    )
