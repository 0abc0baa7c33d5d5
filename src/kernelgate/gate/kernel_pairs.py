"""Finds, for each kernel of a case on the baseline, the same kernel on the candidate."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from kernelgate.records.model import KernelFacts

Key = tuple[str, str | None]


def key(code: KernelFacts) -> Key:
    return code.name, code.digest


@dataclass
class Paired:
    """The kernels of one case."""

    pairs: list[tuple[KernelFacts, KernelFacts]] = field(default_factory=list)
    #: The baseline's and the candidate's kernels that have no partner.
    old: list[KernelFacts] = field(default_factory=list)
    new: list[KernelFacts] = field(default_factory=list)

    def join_where(self, fits: Callable[[KernelFacts, KernelFacts], bool]) -> None:
        for old in list(self.old):
            if new := next((each for each in self.new if fits(old, each)), None):
                self.join([old], [new])

    def join(self, old: Sequence[KernelFacts], new: Sequence[KernelFacts]) -> None:
        for pair in zip(old, new, strict=True):
            self.pairs.append(pair)
            self.old.remove(pair[0])
            self.new.remove(pair[1])


class Pairing:
    """Pairs the kernels of a run, one case after another.

    A kernel that a user's code memoises may show only in the case that first needs it in each
    process, and an autotuner may launch another of its kernels on each run. So two kernels that
    have other partners already are not paired, unless the case built them with `gpu.build`.
    """

    def __init__(self, unchanged: Collection[Key] = ()) -> None:
        """Kernels that are `unchanged`, in whichever cases, count as paired from the start."""
        self._pairs: set[tuple[Key, Key]] = set()
        #: The baseline's and the candidate's kernels that have a partner in some case.
        self.old = set(unchanged)
        self.new = set(unchanged)

    def pair(self, old: Sequence[KernelFacts], new: Sequence[KernelFacts]) -> Paired:
        found = Paired([], list(old), list(new))
        found.join_where(lambda a, b: a.digest is not None and key(a) == key(b))
        found.join_where(lambda a, b: a.digest is not None and (key(a), key(b)) in self._pairs)
        for name in dict.fromkeys(each.name for each in found.old):
            self._in_order(found, name)
        self._in_order(found, None)  # The rest may have been renamed.
        for before, after in found.pairs:
            if before.digest and after.digest:
                self._pairs.add((key(before), key(after)))
                self.old.add(key(before))
                self.new.add(key(after))
        return found

    def _in_order(self, found: Paired, name: str | None) -> None:
        """Pair the kernels called `name`, or all with None, if the sides have equally many."""
        old, new = ([c for c in side if name in (None, c.name)] for side in (found.old, found.new))
        fresh_old = [each for each in old if each.declared or key(each) not in self.old]
        fresh_new = [each for each in new if each.declared or key(each) not in self.new]
        if name is None and {each.name for each in old} & {each.name for each in new}:
            return
        if len(fresh_old) == len(fresh_new):
            found.join(fresh_old, fresh_new)
        elif len(old) == len(new):
            found.join(old, new)
        elif len(once_old := _distinct(fresh_old)) == len(once_new := _distinct(fresh_new)):
            found.join(once_old, once_new)  # One side compiled a kernel, and then loaded it too.


def _distinct(kernels: Sequence[KernelFacts]) -> list[KernelFacts]:
    return list({key(each): each for each in kernels}.values())
