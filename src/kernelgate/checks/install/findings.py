"""What the current case has seen of the install, for its record."""

from kernelgate.records.model import Surface

_surfaces: list[Surface] = []


def note(surface: Surface | None = None) -> None:
    """The case is about the install."""
    _surfaces.append(surface or {})


def take() -> Surface | None:
    """None for a case that did not look at the install."""
    joined = {module: names for each in _surfaces for module, names in each.items()}
    looked = bool(_surfaces)
    _surfaces.clear()
    return joined if looked else None
