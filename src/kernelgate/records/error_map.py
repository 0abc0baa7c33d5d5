"""Where in an output the wrong elements lie."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ErrorMap:
    """A grid over one or two axes of the output. A square sums over all the other axes."""

    shape: tuple[int, ...]
    name: str = ""
    #: The last one runs along a row.
    axes: tuple[int, ...] = ()
    #: The elements that a square spans along each of `axes`: a whole number of tiles.
    step: tuple[int, ...] = ()
    #: A character a square: `.` none wrong, `#` all wrong, else 1 to 9 for the tenths, rounded up.
    rows: tuple[str, ...] = ()
