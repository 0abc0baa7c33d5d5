"""What the lanes of a warp compute together. A form is a kind and the width of a group of lanes."""

import torch
from torch import Tensor

from kernelgate.fuzz import arithmetic
from kernelgate.fuzz.arithmetic import require
from kernelgate.fuzz.dtypes import INDEX, INTEGERS
from kernelgate.fuzz.folds import reduced

SHUFFLES = ("up", "down", "bfly", "index")
#: These ask whether a value is positive.
VOTES = ("any", "all", "count")


def result(form: str, dtype: str, values: Tensor, distance: int) -> Tensor:
    """A lane whose source lies outside its group keeps its own value."""
    kind, width = form.split()[0], int(form.split()[1])
    groups, lane = values.reshape(-1, width), torch.arange(width)
    if kind in SHUFFLES:
        sources = lane - distance, lane + distance, lane ^ distance, lane * 0 + distance
        source = sources[SHUFFLES.index(kind)]
        total = groups[:, torch.where((source >= 0) & (source < width), source, lane)]
    elif kind in VOTES:
        count = arithmetic.apply("gt", dtype, groups, torch.zeros_like(groups)).sum(1, keepdim=True)
        vote = (count > 0, count == width, count)[VOTES.index(kind)]
        total = arithmetic.cast(vote.long(), INDEX, dtype)
    else:
        require(dtype in INTEGERS or kind in ("sum", "max", "min"), "bits of a float")
        total = reduced(kind, dtype, groups, 1)
    return total.expand(groups.shape).reshape(values.shape)
