"""Stream compaction: lists the positions of the live entries, in any order."""

from typing import Any

import tilelang
import tilelang.language as T
from tilelang import tvm

THREADS = 128


def build(size: int, arch: str | None = None) -> Any:
    """`kernel(live, count, slots)`, where `count` starts at 0. No `arch` means this machine's."""

    @T.prim_func
    def compact(
        live: T.Tensor((size,), "int32"),
        count: T.Tensor((1,), "int32"),
        slots: T.Tensor((size,), "int32"),
    ) -> None:
        with T.Kernel(T.ceildiv(size, THREADS), threads=THREADS) as block:
            position = block * THREADS + T.get_thread_binding()
            if position < size and live[position] != 0:
                ticket = T.atomic_add(count[0], 1, return_prev=True)
                if ticket < size:
                    slots[ticket] = position

    target = tvm.target.Target({"kind": "cuda", "arch": arch}) if arch else "auto"
    return tilelang.compile(compact, target=target)
