"""Finds the packages and toolchains that differ between two runs."""

from dataclasses import dataclass

from kernelgate.records import Run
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


def toolchains_under_test(old: Run, new: Run) -> list[str | None]:
    """The toolchains that moved, or else the candidate's own. None stands for any toolchain."""
    moved, names = {each.name for each in moved_packages(old, new)}, set()
    for name, toolchain in TOOLCHAINS.items():
        # The sides may have it under different names, as with `triton` and `pytorch-triton`.
        published = set(toolchain.published_as)
        if all(published.intersection(each) for each in (moved, old.packages, new.packages)):
            names.add(name)
    if new.toolchain and (new.toolchain != old.toolchain or not names):
        names.add(new.toolchain.name)
    return [*sorted(names)] or [None]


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
