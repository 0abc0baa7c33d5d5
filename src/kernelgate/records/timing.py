"""How long one launch of a timed case takes."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    #: Tells the launches of one case apart, and is the same on every version.
    name: str
    #: Microseconds.
    median: float
    #: The interquartile range, in microseconds.
    spread: float
    samples: int
    #: The model. The shards of one env, or the GPUs of one machine, may differ in it.
    gpu: str | None = None
    #: The launch waits for the GPU, so the host's time could not be left out.
    host: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.median < math.inf and 0 <= self.spread < math.inf):
            raise ValueError(f"no launch takes {self.median} us, with a spread of {self.spread}")
