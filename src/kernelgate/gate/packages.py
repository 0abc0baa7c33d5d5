"""Finds the packages and toolchains that differ between two runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelgate.records import Case, Identity, Record, Run
from kernelgate.records.known_issues import KnownIssue, explain
from kernelgate.toolchains import TOOLCHAINS

#: A hash is shortened to this many characters.
_DIGITS = 12


@dataclass(frozen=True)
class Moved:
    name: str
    #: The version, with the hash if the version is ambiguous; None if it is not installed.
    baseline: str | None
    candidate: str | None

    def __str__(self) -> str:
        return f"{self.name} {self.baseline or 'absent'} -> {self.candidate or 'absent'}"


def moved_packages(old: Run, new: Run) -> list[Moved]:
    """The packages that differ in version or origin, with toolchains and torch first."""
    moved = []
    for name in old.packages.keys() | new.packages.keys():
        origins = [(run.origins or {}).get(name) for run in (old, new)]
        same_version = old.packages.get(name) == new.packages.get(name)
        hashes = {origin.hash for origin in origins if origin}
        # A package shared from the machine has no hash, and is not the build that a URL names.
        one_direct = not all(origins) and any(origin.direct for origin in origins if origin)
        if not same_version or len(hashes) > 1 or one_direct:
            moved.append(Moved(name, *(_shown(run, name, same_version) for run in (old, new))))
    first = {"torch", *(toolchain.distribution for toolchain in TOOLCHAINS.values())}
    return sorted(moved, key=lambda each: (each.name not in first, each.name))


def toolchains_under_test(baseline: Record, candidate: Record) -> list[str | None]:
    """The toolchains of which UPGRADE needs a kernel. None stands for any toolchain.

    Those are the ones that moved, or else the candidate's own, unless it has a subject. A toolchain
    that another package brought along counts only if the baseline's cases used it.
    """
    old, new = baseline.run, candidate.run
    own = new.toolchain.name if new.toolchain and new.toolchain.name in TOOLCHAINS else None
    names = moved_toolchains(old, new)
    if own and new.toolchain != old.toolchain:
        names.add(own)
    torch_moved = old.packages.get("torch") != new.packages.get("torch")
    used = toolchains_used(baseline)
    for name in names - used:
        with_torch = torch_moved and TOOLCHAINS[name].comes_with_torch
        if (with_torch and (name != own or new.subjects)) or (new.subjects and not own):
            names.remove(name)
    if names or new.subjects:
        return [*sorted(names)]
    # Of several toolchains in its pins, an env is named after any one.
    peers = {
        n for n, t in TOOLCHAINS.items() if t.distribution in new.packages and not t.incidental
    }
    return [*sorted(peers & used)] if own in peers - used and peers & used else [own]


def moved_toolchains(old: Run, new: Run) -> set[str]:
    """The sides may have a toolchain under different names, as `triton` and `pytorch-triton`."""
    places = ({each.name for each in moved_packages(old, new)}, old.packages, new.packages)
    return {
        name
        for name, toolchain in TOOLCHAINS.items()
        if all(set(toolchain.published_as).intersection(each) for each in places)
    }


def toolchains_used(record: Record) -> set[str]:
    """The toolchains of which any case built a kernel, or imported another copy."""
    usages = (item for case in record.cases for item in record.usages[case.id].items())
    return {name for name, usage in usages if usage.kernels or usage.imported_from}


def toolchains_watched(baseline: Record, candidate: Record) -> list[str | None]:
    """The toolchains whose kernels must not go missing: those under test, and all in use."""
    tested = toolchains_under_test(baseline, candidate)
    in_use = sorted((toolchains_used(baseline) & TOOLCHAINS.keys()).difference(tested))
    return [*in_use] if in_use and tested == [None] else [*tested, *in_use]


def known_issue(issues: Sequence[KnownIssue], case: Case, run: Run) -> KnownIssue | None:
    """The issue that explains the case, of any toolchain in the env and not only the tested one."""
    others = filter(None, (identity_of(name, run) for name in TOOLCHAINS))
    found = (explain(issues, case, each) for each in dict.fromkeys((run.toolchain, *others)))
    return next(filter(None, found), None)


def identity_of(name: str, run: Run) -> Identity | None:
    """The toolchain's version, also where the run is about another one or about a library."""
    if run.toolchain and run.toolchain.name == name:
        return run.toolchain
    version = run.packages.get(TOOLCHAINS[name].distribution) if name in TOOLCHAINS else None
    return Identity(name, version.partition("+")[0]) if version else None


def short_hash(run: Run, name: str, *, always: bool = False) -> str | None:
    """The package's shortened hash, if its version does not identify it or `always` is set."""
    origin = (run.origins or {}).get(name)
    version = run.packages.get(name, "")
    if not (origin and (always or origin.direct or "+" in version or "dev" in version)):
        return None
    kind, _, digest = origin.hash.partition(":")
    return f"{kind}:{digest[:_DIGITS]}"


def _shown(run: Run, name: str, with_hash: bool) -> str | None:
    version, digest = run.packages.get(name), short_hash(run, name, always=with_hash)
    return f"{version} ({digest})" if version and digest else version
