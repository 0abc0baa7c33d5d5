"""Reductions, shuffles and votes among the lanes of a warp."""

from typing import Any

import tilelang.language as T
import torch
from tilelang.layout import make_swizzled_layout
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.folds import fold, lone_values
from kernelgate.suites.language.tilelang_probes.probe import Program, unrolled

WARPS, LANES = 2, 32
THREADS, BLOCKS = WARPS * LANES, LANES + 1


def warp_reduction(dtype: str) -> Program:
    """Every lane must get the result."""
    ops = ("sum", "max", "min") + ("bitand", "bitor") * ("int" in dtype)
    shape = (len(ops), BLOCKS, WARPS, LANES)

    @T.macro
    def one(number: int, op: str, x: Any, y: Any, block: Any, me: Any) -> None:
        mine = T.alloc_local((1,), dtype)
        mine[0] = x[number, block, me // LANES, me % LANES]
        y[number, block, me // LANES, me % LANES] = getattr(T, f"warp_reduce_{op}")(mine[0])

    @T.prim_func
    def main(x: T.Tensor(shape, dtype), y: T.Tensor(shape, dtype)) -> None:
        with T.Kernel(BLOCKS, threads=THREADS) as block:
            unrolled(one, ops, x, y, block, T.get_thread_binding())

    def reference(x: Tensor) -> dict[str, Tensor]:
        folded = torch.stack([fold(op, x[number], 2) for number, op in enumerate(ops)])
        return {"y": folded[..., None].expand(shape)}

    return Program(
        main,
        reference,
        lambda: {"x": torch.stack([lone_values(op, WARPS, LANES, dtype) for op in ops])},
        ops,
    )


def thread_allreduce(dtype: str, threads: int) -> Program:
    """TVM's own sum across threads, which has another lowering than `T.reduce_sum`."""

    @T.prim_func
    def main(
        x: T.Tensor((threads + 1, 1, threads), dtype), y: T.Tensor((threads + 1,), dtype)
    ) -> None:
        with T.Kernel(threads + 1, threads=threads) as block:
            me = T.get_thread_binding()
            mine = T.alloc_local((1,), dtype)
            total = T.alloc_local((1,), dtype)
            mine[0] = x[block, 0, me]
            adder = T.comm_reducer(lambda a, b: a + b, [T.cast(0, dtype)])
            with T.attr(adder, "reduce_scope", T.reinterpret(T.uint64(0), dtype="handle")):
                T.evaluate(
                    T.tvm_thread_allreduce(T.uint32(1), mine[0], True, total[0], me, dtype="handle")
                )
            if me == 0:
                y[block] = total[0]

    return Program(
        main, lambda x: {"y": x.sum((1, 2))}, lambda: {"x": lone_values("sum", 1, threads, dtype)}
    )


def lane_exchange(dtype: str) -> Program:
    parts = ("xor", "down", "up", "broadcast", "half_warp", "any", "all", "count")

    @T.prim_func
    def main(x: T.Tensor((THREADS,), dtype), y: T.Tensor((len(parts), THREADS), dtype)) -> None:
        with T.Kernel(1, threads=THREADS):
            me = T.get_thread_binding()
            y[0, me] = T.shfl_xor(x[me], 5)
            y[1, me] = T.shfl_down(x[me], 3)
            y[2, me] = T.shfl_up(x[me], 3)
            y[3, me] = T.shfl_sync(x[me], 31)
            y[4, me] = T.shfl_sync(x[me], 1, width=16)
            y[5, me] = T.cast(T.any_sync(x[me] == 31) != 0, dtype)
            y[6, me] = T.cast(T.all_sync(x[me] != 31) != 0, dtype)
            y[7, me] = T.cast(T.syncthreads_count(x[me] > 20), dtype)

    def reference(x: Tensor) -> dict[str, Tensor]:
        me = torch.arange(THREADS)
        lane = me % LANES
        sources = [me ^ 5, me + 3 * (lane < 29), me - 3 * (lane >= 3), me | 31, me // 16 * 16 + 1]
        found = (x == 31).view(WARPS, LANES).any(1).repeat_interleave(LANES)
        votes = [found, ~found, (x > 20).sum().expand(THREADS)]
        return {"y": torch.stack([x[at] for at in sources] + [vote.to(x.dtype) for vote in votes])}

    return Program(main, reference, lambda: {"x": torch.randperm(THREADS)}, parts)


def any_and_all(layout: str) -> Program:
    """Two rows of three have one value that differs, each at another position."""
    rows, cols = 32, 64

    @T.prim_func
    def main(x: T.Tensor((2, rows, cols), "int16"), y: T.Tensor((2, rows), "int32")) -> None:
        with T.Kernel(1, threads=rows):
            sparse = T.alloc_shared((rows, cols), "int16")
            dense = T.alloc_shared((rows, cols), "int16")
            if layout == "swizzled":
                T.annotate_layout({sparse: make_swizzled_layout(sparse)})
                T.annotate_layout({dense: make_swizzled_layout(dense)})
            T.copy(x[0, :, :], sparse)
            T.copy(x[1, :, :], dense)
            T.sync_threads()
            me = T.get_thread_binding()
            y[0, me] = T.if_then_else(T.any_of(sparse[me, :]), 1, 0)
            y[1, me] = T.if_then_else(T.all_of(dense[me, :]), 1, 0)

    lone = torch.eye(cols)[::2] * (torch.arange(rows) % 3 != 1)[:, None]
    return Program(
        main,
        lambda x: {"y": torch.stack([x[0].any(1), x[1].all(1)])},
        lambda: {"x": torch.stack([lone, 1 - lone])},
        ("any_of", "all_of"),
    )
