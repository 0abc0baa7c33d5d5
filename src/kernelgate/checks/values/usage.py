"""The largest share of an error bound that the current case has used, for its record."""

import math

_shares: list[float] = []


def note(share: float) -> None:
    if math.isfinite(share):
        _shares.append(share)


def take() -> float | None:
    largest = round(max(_shares), 4) if _shares else None
    _shares.clear()
    return largest
