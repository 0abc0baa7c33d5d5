"""Running sums and maxima of a tile, forwards and in reverse."""

from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Program, unrolled


def scan(
    op: str, shape: tuple[int, ...], dim: int, threads: int, dtype: str, space: str
) -> Program:
    """`space` is also `copied`, into a second buffer, or `rows` or `cols`, for a slice of one."""
    allocate = T.alloc_fragment if space == "fragment" else T.alloc_shared
    window = {
        "rows": (slice(2, 6), slice(0, shape[-1])),
        "cols": (slice(0, shape[0]), slice(0, 40)),
    }
    everything = tuple(slice(0, size) for size in shape)

    @T.macro
    def one(number: int, reverse: bool, x: Any, y: Any) -> None:
        tile = allocate(shape, dtype)
        T.copy(x, tile)
        if space == "copied":
            result = allocate(shape, dtype)
            getattr(T, op)(tile, result, dim=dim, reverse=reverse)
            T.copy(result, y[(number, *everything)])
        else:
            getattr(T, op)(
                tile[window[space]] if space in window else tile, dim=dim, reverse=reverse
            )
            T.copy(tile, y[(number, *everything)])

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor((2, *shape), dtype)) -> None:
        with T.Kernel(1, threads=threads):
            unrolled(one, (False, True), x, y)

    def running(x: Tensor) -> Tensor:
        return x.cumsum(dim) if op == "cumsum" else x.cummax(dim).values

    def reference(x: Tensor) -> dict[str, Tensor]:
        y, at = torch.stack([x, x]), window.get(space, everything)
        y[0][at], y[1][at] = running(x[at]), running(x[at].flip(dim)).flip(dim)
        return {"y": y}

    # All negative under a max, so that zero padding would win it.
    negative = {"x": -1 - torch.arange(torch.Size(shape).numel()).view(shape) * 37 % 101}
    return Program(
        main, reference, lambda: negative if op == "cummax" else {}, ("forward", "reverse")
    )
