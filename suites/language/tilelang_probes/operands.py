"""The same memory, named as an element, as a slice and as a whole buffer."""

from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Program

THREADS = 96
TILE = (6, 64)
NAMES = ("element", "slice", "buffer")


def counter_named_as(name: str) -> Program:
    """Each thread gives its own value to a sum, a maximum and a minimum of one element each."""

    def named(counter: Any) -> Any:
        return counter if name == "buffer" else counter[0:1] if name == "slice" else counter[0]

    @T.prim_func
    def main(
        x: T.Tensor((THREADS,), "int32"),
        total: T.Tensor((1,), "int32"),
        most: T.Tensor((1,), "int32"),
        least: T.Tensor((1,), "int32"),
    ) -> None:
        with T.Kernel(1, threads=THREADS):
            me = T.get_thread_binding()
            T.atomic_add(named(total), x[me])
            T.atomic_max(named(most), x[me])
            T.atomic_min(named(least), x[me])

    def reference(x: Tensor, total: Tensor, most: Tensor, least: Tensor) -> dict[str, Tensor]:
        return {
            "total": total + x.sum(),
            "most": most.maximum(x.max()),
            "least": least.minimum(x.min()),
        }

    # The first thread holds neither extreme.
    x = torch.arange(THREADS).roll(THREADS // 2) - 40
    zeros = dict.fromkeys(("total", "most", "least"), torch.zeros(1))
    return Program(main, reference, lambda: {"x": x, **zeros})


def tile_named_as(op: str, name: str) -> Program:
    """A fragment is copied or added to a tile of the same shape. An element names its corner."""

    def named(tile: Any) -> Any:
        return tile if name == "buffer" else tile[:, :] if name == "slice" else tile[0, 0]

    @T.prim_func
    def main(x: T.Tensor(TILE, "float32"), y: T.Tensor(TILE, "float32")) -> None:
        with T.Kernel(1, threads=THREADS):
            values = T.alloc_fragment(TILE, "float32")
            T.copy(named(x), values)
            if op == "copy":
                T.copy(values, named(y))
            else:
                T.atomic_add(named(y), values)

    return Program(main, lambda x, y: {"y": x if op == "copy" else x + y})
