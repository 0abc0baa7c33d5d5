"""Groups names that are tied to each other, directly or through others."""

from collections.abc import Hashable, Iterable


def connected(ties: Iterable[tuple[str, Hashable]]) -> list[set[str]]:
    """Each pair is a name and one of its ties. Names with a tie in common share a group."""
    groups: dict[str, set[str]] = {}
    first: dict[Hashable, str] = {}
    for name, tie in ties:
        own = groups.setdefault(name, {name})
        other = groups[first.setdefault(tie, name)]
        if own is not other:
            small, large = sorted((own, other), key=len)
            large |= small
            groups |= dict.fromkeys(small, large)
    return list({id(group): group for group in groups.values()}.values())
