"""Lists the public names and parameters that an upgrade removes. They do not affect the verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from kernelgate.records import Record


class Loss(StrEnum):
    NAME_GONE = "gone"
    PARAMETER_GONE = "parameter gone"
    RENAMED = "parameter renamed"
    REORDERED = "parameters reordered"
    REQUIRED = "parameter newly required"


@dataclass(frozen=True)
class SurfaceChange:
    #: The full name, such as `cutlass.cute.make_fragment`.
    name: str
    loss: Loss
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.loss}" + (f": {self.detail}" if self.detail else "")


def surface_changes(baseline: Record, candidate: Record) -> list[SurfaceChange]:
    """The changes that may break a caller, in the modules that both records hold.

    A class that is gone is listed without its members. Nor are they listed where the candidate
    keeps none of them, as for a class that now comes from another module.
    """
    before, after = baseline.surface, candidate.surface
    changes = []
    for module in sorted(before.keys() & after.keys()):
        old, new = before[module], after[module]
        with_members = {name.partition(".")[0] for name in new if "." in name}
        for name, signature in sorted(old.items()):
            owner, dot, _ = name.partition(".")
            if name not in new:
                if not dot or owner in with_members:
                    changes.append(SurfaceChange(f"{module}.{name}", Loss.NAME_GONE))
            elif signature and new[name]:
                losses = _losses(_Signature.parse(signature), _Signature.parse(new[name]))
                changes += (SurfaceChange(f"{module}.{name}", *loss) for loss in losses)
    return changes


@dataclass(frozen=True)
class _Signature:
    positional: tuple[str, ...]
    #: The parameters that can be passed by name.
    named: tuple[str, ...]
    required: frozenset[str]
    any_positional: bool
    any_named: bool

    @classmethod
    def parse(cls, text: str) -> "_Signature":
        words = text.strip("()").replace(",", " ").split()
        star = next((n for n, word in enumerate(words) if word[0] == "*"), len(words))
        slash = words.index("/") if "/" in words else 0

        def names(part: list[str]) -> tuple[str, ...]:
            return tuple(word.rstrip("=") for word in part if word[0] not in "*/")

        return cls(
            positional=names(words[:star]),
            named=names(words[slash:]),
            required=frozenset(names([word for word in words if word[-1] != "="])),
            any_positional=any(word[0] == "*" and word[1:].isidentifier() for word in words),
            any_named=any(word.startswith("**") for word in words),
        )

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.positional + self.named))


def _losses(old: _Signature, new: _Signature) -> Iterator[tuple[Loss, str]]:
    renamed = {
        was: now
        for was, now in zip(old.positional, new.positional, strict=False)
        if was not in new.parameters and now not in old.parameters
    }
    for was, now in renamed.items():
        # No caller names `self`, nor a parameter before a `/`.
        if was in old.named and was not in ("self", "cls"):
            yield Loss.RENAMED, f"{was} is now {now}"
    gone = [name for name in old.parameters if name not in (*new.parameters, *renamed)]
    lost = [name for name in gone if not _is_absorbed(name, old, new)]
    lost += ["*args"] * (old.any_positional and not new.any_positional)
    lost += ["**kwargs"] * (old.any_named and not new.any_named)
    if lost:
        yield Loss.PARAMETER_GONE, ", ".join(lost)
    moved = [
        f"{name} {place}"
        for name in old.parameters
        if name in new.parameters and (place := _move(name, old, new))
    ]
    if moved:
        yield Loss.REORDERED, ", ".join(moved)
    were_required = {renamed.get(name, name) for name in old.required}
    if required := [name for name in new.parameters if name in new.required - were_required]:
        yield Loss.REQUIRED, ", ".join(required)


def _is_absorbed(name: str, old: _Signature, new: _Signature) -> bool:
    """Whether every way to pass the parameter now lands in `*args` or `**kwargs`."""
    by_position = name not in old.positional or new.any_positional
    return by_position and (name not in old.named or new.any_named)


def _move(name: str, old: _Signature, new: _Signature) -> str | None:
    if name in old.named and name not in new.named:
        return "only by position"
    if name not in old.positional:
        return None
    if name not in new.positional:
        return "only by name"
    was, now = (signature.positional.index(name) + 1 for signature in (old, new))
    return None if was == now else f"from place {was} to {now}"
