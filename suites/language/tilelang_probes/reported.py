"""The kernels of public bug reports, each in the shape that showed its fault."""

import tilelang.language as T
import torch

from kernelgate.suites.language.tilelang_probes.probe import Program


def atomic_result_used_twice() -> Program:
    """https://github.com/tile-ai/tilelang/issues/2651"""
    size = 4096

    @T.prim_func
    def main(
        live: T.Tensor((size,), "int32"),
        counter: T.Tensor((1,), "int32"),
        slots: T.Tensor((size,), "int32"),
    ) -> None:
        with T.Kernel(size // 128, threads=128) as block:
            me = block * 128 + T.get_thread_binding()
            if live[me] != 0:
                ticket = T.atomic_add(counter[0], 1, return_prev=True)
                if ticket < size:
                    slots[ticket] = me

    return Program(
        main,
        lambda live, counter: {"counter": counter + size, "slots": torch.arange(size)},
        lambda: {"counter": torch.zeros(1)},
        any_order=["slots"],
    )


def shared_memory_merge() -> Program:
    """`kept` lives through the loop, and `late` is born inside it."""
    size, trips = 512, 4

    @T.prim_func
    def main(
        a: T.Tensor((size,), "float32"),
        b: T.Tensor((trips, size), "float32"),
        y: T.Tensor((trips, size), "float32"),
    ) -> None:
        with T.Kernel(1, threads=128):
            kept = T.alloc_shared((size,), "float32")
            late = T.alloc_shared((size,), "float32")
            sums = T.alloc_fragment((size,), "float32")
            for i in T.Parallel(size):
                kept[i] = a[i]
            for k in T.Pipelined(trips, num_stages=0):
                for i in T.Parallel(size):
                    sums[i] = kept[size - 1 - i] + b[k, i]
                for i in T.Parallel(size):
                    late[i] = sums[i]
                for i in T.Parallel(size):
                    y[k, i] = late[size - 1 - i]

    return Program(main, lambda a, b: {"y": a + b.flip(1)})


def sum_over_48_threads() -> Program:
    """https://github.com/tile-ai/tilelang/issues/2542"""

    @T.prim_func
    def main(x: T.Tensor((1, 48), "float32"), y: T.Tensor((1,), "float32")) -> None:
        with T.Kernel(1, threads=48):
            row = T.alloc_fragment((1, 48), "float32")
            total = T.alloc_fragment((1,), "float32")
            T.copy(x, row)
            T.reduce_sum(row, total, dim=1)
            T.copy(total, y)

    return Program(main, lambda x: {"y": x.sum(1)}, lambda: {"x": torch.arange(1, 49)[None]})


def persistent_grid() -> Program:
    """Three blocks visit each of 4x9 tiles once."""

    @T.prim_func
    def main(visits: T.Tensor((4, 9, 32), "int32")) -> None:
        with T.Kernel(3, threads=32) as block:
            for row, col in T.Persistent([4, 9], 3, block):
                for i in T.Parallel(32):
                    visits[row, col, i] = visits[row, col, i] + 1

    return Program(
        main, lambda visits: {"visits": visits + 1}, lambda: {"visits": torch.zeros(4, 9, 32)}
    )


def pipelined_read_then_refill(stages: int, threads: int = 128) -> Program:
    """https://github.com/tile-ai/tilelang/issues/2668"""
    trips, size = 8, 32

    @T.prim_func
    def main(x: T.Tensor((trips, size), "float32"), y: T.Tensor((size,), "float32")) -> None:
        with T.Kernel(1, threads=threads):
            staged = T.alloc_shared((size,), "float32")
            total = T.alloc_fragment((size,), "float32")
            T.fill(total, 0)
            T.fill(staged, 1000)
            for k in T.Pipelined(trips, num_stages=stages):
                for i in T.Parallel(size):
                    total[i] += staged[i]
                T.copy(x[k, :], staged)
            T.copy(total, y)

    return Program(main, lambda x: {"y": 1000 + x[:-1].sum(0)})


def pipelined_single_trip() -> Program:
    """https://github.com/tile-ai/tilelang/issues/2566"""
    depth, cols, tile = 64, 1024, 256

    @T.prim_func
    def main(
        v: T.Tensor((depth,), "bfloat16"),
        m: T.Tensor((depth, cols), "bfloat16"),
        y: T.Tensor((cols,), "float32"),
    ) -> None:
        with T.Kernel(cols // tile, threads=256) as block:
            matrix = T.alloc_shared((depth, tile), "bfloat16")
            vector = T.alloc_shared((depth,), "bfloat16")
            total = T.alloc_fragment((tile,), "float32")
            T.fill(total, 0)
            for k in T.Pipelined(1, num_stages=1):
                T.copy(m[k * depth : (k + 1) * depth, block * tile : (block + 1) * tile], matrix)
                T.copy(v[k * depth : (k + 1) * depth], vector)
                for j in T.Parallel(tile):
                    for i in T.serial(depth):
                        total[j] += T.cast(vector[i], "float32") * T.cast(matrix[i, j], "float32")
            T.copy(total, y[block * tile : (block + 1) * tile])

    return Program(main, lambda v, m: {"y": v @ m})


def guarded_copy_stays_async() -> Program:
    """Zero-filled staging under a guard. From 0.1.9 its values hold and its cp.async is gone."""
    rows, tile = 256, 64

    @T.prim_func
    def main(
        x: T.Tensor((rows, tile), "float16"), y: T.Tensor((tile, tile), "float32"), live: T.int32
    ) -> None:
        with T.Kernel(1, threads=128):
            staged = T.alloc_shared((tile, tile), "float16")
            total = T.alloc_fragment((tile, tile), "float32")
            T.fill(total, 0)
            for k in T.Pipelined(rows // tile, num_stages=2):
                for i, j in T.Parallel(tile, tile):
                    if k * tile + i < live:
                        staged[i, j] = x[k * tile + i, j]
                    else:
                        staged[i, j] = 0
                for i, j in T.Parallel(tile, tile):
                    total[i, j] += T.cast(staged[tile - 1 - i, j], "float32")
            T.copy(total, y)

    def reference(x: torch.Tensor, live: int) -> dict[str, torch.Tensor]:
        x[live:] = 0
        return {"y": x.view(-1, tile, tile).sum(0).flip(0)}

    return Program(main, reference, lambda: {"live": 200})
