"""Compares the generated code of each kernel, and holds an upgrade that makes it worse."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from kernelgate.gate.change import Change
from kernelgate.gate.finding import Finding, FindingKind, Sides
from kernelgate.gate.kernel_pairs import Key, Paired, Pairing, key
from kernelgate.records.model import KernelFacts, Record

#: Local memory that was there already counts as new once it doubles, and grows by this many bytes.
GROWTH = 64

TOPIC = "code"
_LET_THROUGH = "Worse code that is let through"
WORSE = FindingKind(TOPIC, "worse code", Change.REGRESSION, _LET_THROUGH)
#: The baseline's code was read, and the candidate's could not be.
UNREAD = FindingKind(TOPIC, "code not read", Change.LOST_EVIDENCE, _LET_THROUGH)
DRIFT = FindingKind(TOPIC, "drift", section="Kernels whose code drifted")
UNCOMPARED = FindingKind(TOPIC, "not compared", note="the generated code of {} was not compared")

#: A kernel's name, the kind of its change, and a sentence that names neither it nor the case.
_KernelChange = tuple[str, FindingKind, str]


def findings(sides: Sides) -> Iterator[Finding]:
    baseline, candidate = sides.baseline, sides.candidate
    pairing, groups = Pairing(_kernels(baseline) & _kernels(candidate)), []
    # Neighbouring cases often share their kernels, which are then compared only once.
    for code, cases in groupby(sides.good_cases, lambda pair: (pair[0].code, pair[1].code)):
        groups.append((pairing.pair(*code), [old.id for old, _ in cases]))
    # A record that names its suites is new enough to hold code facts, so it must have some.
    unread = candidate.run.suites is not None and not any(case.code for case in candidate.cases)
    for paired, case_ids in groups:
        for name, kind, sentence in _changes(paired, pairing, unread):
            for case_id in case_ids:
                yield Finding(case_id, kind, name, sentence, allowed=not sides.policy.code)


def _kernels(record: Record) -> set[Key]:
    return {key(code) for case in record.cases for code in case.code if code.digest}


def _changes(paired: Paired, pairing: Pairing, unread: bool) -> Iterable[_KernelChange]:
    """The changes in one case. An unpaired kernel is left out if another case has paired it."""
    changes = [(new.name, *each) for old, new in paired.pairs for each in _pair(old, new)]
    # It is listed all the same if it may have become another kernel here, and lost something.
    may_have_lost = any(any(_losses(old, new)) for old in paired.old for new in paired.new)
    if any(code.unread for code in paired.new) and not any(code.unread for code in paired.old):
        unread = bool(paired.old)  # One unread build may stand for several kernels.
    for unpaired, others, paired_elsewhere, other_side in (
        (paired.old, paired.new, pairing.old, "candidate"),
        (paired.new, paired.old, pairing.new, "baseline"),
    ):
        sentence = f"The {other_side} has no facts to compare it with."
        if others:
            sentence = "It is not clear which kernel of the other side it is."
        changes += [
            (code.name, UNREAD if unread else UNCOMPARED, sentence)
            for code in unpaired
            if may_have_lost or key(code) not in paired_elsewhere
        ]
    return dict.fromkeys(changes)


def _pair(old: KernelFacts, new: KernelFacts) -> Iterator[tuple[FindingKind, str]]:
    if new.unread:
        kind = UNCOMPARED if old.unread else UNREAD
        yield kind, f"The candidate's code could not be read: {new.unread}."
    elif old.unread:
        yield UNCOMPARED, f"The baseline's code could not be read: {old.unread}."
    elif old == new:
        return
    elif losses := list(_losses(old, new)):
        yield from ((WORSE, sentence) for sentence in losses)
    elif drift := list(_drift(old, new)):
        yield DRIFT, f"Changed: {', '.join(drift)}."


def _losses(old: KernelFacts, new: KernelFacts) -> Iterator[str]:
    doubled = new.local >= max(2 * old.local, old.local + GROWTH)
    starts_spilling = old.spills == 0 and new.spills
    if new.local > old.local and (not old.local or doubled or starts_spilling):
        what = "spills registers to" if new.spills else "uses"
        yield f"It {what} {new.local} bytes of local memory, where it used {old.local or 'none'}."
    if (copies := old.async_copies + old.bulk_loads) and not new.async_copies + new.bulk_loads:
        yield f"Its async copies to shared memory are gone: it had {copies}."
    if (products := old.mma + old.wide_mma) and not new.mma + new.wide_mma:
        yield f"Its tensor-core instructions are gone: it had {products}."
    elif old.wide_mma and not new.wide_mma:
        yield f"Its wgmma or tcgen05 instructions gave way to mma: it had {old.wide_mma}."


_LABELS = {
    "registers": "registers",
    "local": "bytes of local memory",
    "spills": "spills",
    "shared": "bytes of static shared memory",
    "dynamic_shared": "bytes of dynamic shared memory",
    "async_copies": "cp.async",
    "bulk_loads": "bulk loads",
    "bulk_stores": "bulk stores",
    "mma": "mma",
    "wide_mma": "wgmma or tcgen05",
    "atomics": "atomics",
}


def _drift(old: KernelFacts, new: KernelFacts) -> Iterator[str]:
    counts = [(label, getattr(old, name), getattr(new, name)) for name, label in _LABELS.items()]
    before, after = old.loads or {}, new.loads or {}
    for width in sorted({*before, *after}, key=lambda text: (len(text), text)):
        counts.append((f"{width}-byte loads", before.get(width, 0), after.get(width, 0)))
    for label, was, now in counts:
        if was != now and None not in (was, now):
            yield f"{label} {was} to {now}"
