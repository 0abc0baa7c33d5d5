"""What a change in a kernel's generated code means for an upgrade."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from kernelgate.gate.kernel_pairs import Key, Paired, Pairing, key
from kernelgate.outcomes import EVIDENCE
from kernelgate.records.code import Code
from kernelgate.records.model import Record

#: Local memory that was there already counts as new once it doubles, and grows by this many bytes.
GROWTH = 64


class Effect(StrEnum):
    #: A regression.
    HOLDS = "holds"
    #: Lost evidence: the baseline's code was read, and the candidate's could not be.
    LOST = "lost"
    #: Neither of these two bears on the verdict.
    DRIFT = "drift"
    UNCOMPARED = "not compared"


@dataclass(frozen=True)
class CodeChange:
    kernel: str
    effect: Effect
    #: One plain sentence, which names neither the kernel nor the case.
    sentence: str


def code_changes(baseline: Record, candidate: Record) -> dict[str, tuple[CodeChange, ...]]:
    """By case id, for the cases that are good on both sides. Those with no change are left out."""
    pairing, cases = Pairing(_kernels(baseline) & _kernels(candidate)), {}
    for old in baseline.cases:
        new = candidate.results.get(old.id)
        if new and (old.code or new.code) and {old.outcome, new.outcome} <= EVIDENCE.keys():
            cases[old.id] = pairing.pair(old.code, new.code)
    settled = pairing.old, pairing.new
    # Records name their suites since they hold facts. One of those with none has lost sight.
    blind = candidate.run.suites is not None and not any(case.code for case in candidate.cases)
    found = {case_id: _changes(paired, settled, blind) for case_id, paired in cases.items()}
    return {case_id: changes for case_id, changes in found.items() if changes}


def stake(code: Code) -> Hashable:
    """Kernels of one stake lose nothing against each other, and the same against a third."""
    copies, products = code.async_copies + code.bulk_loads, code.mma + code.wide_mma
    spills = code.spills and True  # None, 0 and more are three cases.
    return code.local, spills, bool(copies), bool(products), bool(code.wide_mma), bool(code.unread)


def _kernels(record: Record) -> set[Key]:
    return {key(code) for case in record.cases for code in case.code if code.digest}


def _changes(
    paired: Paired, settled: tuple[set[Key], set[Key]], blind: bool
) -> tuple[CodeChange, ...]:
    """A kernel without a partner here is `settled` if another case has found it one."""
    changes = [CodeChange(new.name, *each) for old, new in paired.pairs for each in _pair(old, new)]
    # Unless it may have turned into another kernel of the run, and lost something by that.
    doubtful = any(any(_losses(old, new)) for old in paired.old for new in paired.new)
    if any(code.unread for code in paired.new) and not any(code.unread for code in paired.old):
        blind = bool(paired.old)  # One unread build may stand for several kernels.
    sides = (paired.old, paired.new, "candidate"), (paired.new, paired.old, "baseline")
    for (left, others, side), known in zip(sides, settled, strict=True):
        sentence = f"The {side} has no facts to compare it with."
        if others:
            sentence = "It is not clear which kernel of the other side it is."
        effect = Effect.LOST if blind else Effect.UNCOMPARED
        changes += [
            CodeChange(code.name, effect, sentence)
            for code in left
            if doubtful or key(code) not in known
        ]
    return tuple(dict.fromkeys(changes))


def _pair(old: Code, new: Code) -> Iterator[tuple[Effect, str]]:
    if new.unread:
        effect = Effect.UNCOMPARED if old.unread else Effect.LOST
        yield effect, f"The candidate's code could not be read: {new.unread}."
    elif old.unread:
        yield Effect.UNCOMPARED, f"The baseline's code could not be read: {old.unread}."
    elif old == new:
        return
    elif losses := list(_losses(old, new)):
        yield from ((Effect.HOLDS, sentence) for sentence in losses)
    elif drift := list(_drift(old, new)):
        yield Effect.DRIFT, f"Changed: {', '.join(drift)}."


def _losses(old: Code, new: Code) -> Iterator[str]:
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


_WORDS = {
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


def _drift(old: Code, new: Code) -> Iterator[str]:
    counts = [(words, getattr(old, name), getattr(new, name)) for name, words in _WORDS.items()]
    before, after = old.loads or {}, new.loads or {}
    for width in sorted({*before, *after}, key=lambda text: (len(text), text)):
        counts.append((f"{width}-byte loads", before.get(width, 0), after.get(width, 0)))
    for words, was, now in counts:
        if was != now and None not in (was, now):
            yield f"{words} {was} to {now}"
