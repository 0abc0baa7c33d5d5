"""Several blocks combine a tile into the same memory, in each form that an atomic takes."""

from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.folds import fold
from kernelgate.suites.language.tilelang_probes.probe import Program

BLOCKS, THREADS, ROWS, COLS = 3, 64, 8, 64
TILE = (ROWS, COLS)
FOLDS = {"add": "sum", "max": "max", "min": "min"}
WIDTHS = {"x2": 2, "x4": 4}


def combined(op: str, dtype: str, form: str, source: str | None = None) -> Program:
    """`source` is the operand's type, where it is not the destination's."""
    operand, atomic = source or dtype, getattr(T, f"atomic_{op}")
    # One element in, no vector of the destination is aligned.
    shift = int(form == "shifted")

    @T.macro
    def combine(values: Any, y: Any) -> None:
        if form == "tile":
            atomic(y[0:ROWS, 0:COLS], values)
        elif form == "tma":
            atomic(y[0:ROWS, 0:COLS], values, use_tma=True)
        elif form == "ordered":
            for i, j in T.Parallel(ROWS, COLS):
                atomic(y[i, j], values[i, j], memory_order="release")
        elif form in WIDTHS:
            wide, width = getattr(T, f"atomic_add{form}"), WIDTHS[form]
            for i, j in T.Parallel(ROWS, COLS // width):
                wide(y[i, j * width], values[i, j * width])
        elif form == "one_column":
            for i, j in T.Parallel(ROWS, COLS):
                atomic(y[i, 0], values[i, j])
        elif form == "paired":
            for i, j in T.Parallel(ROWS, COLS):
                atomic(y[i, j // 2], values[i, j])
        else:
            for i, j in T.Parallel(ROWS, COLS):
                atomic(y[i, j + shift], values[i, j])

    allocate = T.alloc_shared if form in ("tma", *WIDTHS) else T.alloc_fragment

    @T.prim_func
    def main(x: T.Tensor((BLOCKS, *TILE), operand), y: T.Tensor((ROWS, COLS + 8), dtype)) -> None:
        with T.Kernel(BLOCKS, threads=THREADS) as block:
            values = allocate(TILE, operand)
            T.copy(x[block, :, :], values)
            combine(values, y)

    def reference(x: Tensor, y: Tensor) -> dict[str, Tensor]:
        if form == "one_column":
            x = x.transpose(1, 2).reshape(-1, ROWS, 1)
        if form == "paired":
            x = torch.cat([x[..., 0::2], x[..., 1::2]])
        window = y[:, shift : shift + x.shape[2]]
        window[:] = fold(FOLDS[op], torch.cat([x, window[None]]), 0)
        return {"y": y}

    return Program(main, reference)


def previous_value(op: str, dtype: str) -> Program:
    atomic = getattr(T, f"atomic_{op}")

    @T.prim_func
    def main(
        x: T.Tensor((THREADS,), dtype),
        y: T.Tensor((THREADS,), dtype),
        old: T.Tensor((THREADS,), dtype),
    ) -> None:
        with T.Kernel(1, threads=THREADS):
            me = T.get_thread_binding()
            old[me] = atomic(y[me], x[me], return_prev=True)

    return Program(main, lambda x, y: {"y": fold(FOLDS[op], torch.stack([x, y]), 0), "old": y})


def histogram(dtype: str) -> Program:
    """Counted in shared memory, then added up across the blocks."""
    bins, size = 16, 192

    @T.prim_func
    def main(x: T.Tensor((BLOCKS, size), "int32"), y: T.Tensor((bins,), dtype)) -> None:
        with T.Kernel(BLOCKS, threads=THREADS) as block:
            counts = T.alloc_shared((bins,), dtype)
            T.clear(counts)
            for i in T.Parallel(size):
                T.atomic_add(counts[x[block, i]], T.cast(1, dtype))
            for i in T.Parallel(bins):
                T.atomic_add(y[i], counts[i])

    return Program(
        main,
        lambda x, y: {"y": y + x.flatten().bincount(minlength=bins)},
        lambda: {"x": torch.randint(bins, (BLOCKS, size))},
    )


def into_shared_memory(dtype: str) -> Program:
    """The widest vector atomics exist for global memory only."""

    @T.prim_func
    def main(x: T.Tensor(TILE, dtype), y: T.Tensor(TILE, dtype)) -> None:
        with T.Kernel(1, threads=THREADS):
            sums = T.alloc_shared(TILE, dtype)
            T.copy(y, sums)
            for i, j in T.Parallel(ROWS, COLS):
                T.atomic_add(sums[i, j], x[i, j])
            T.copy(sums, y)

    return Program(main, lambda x, y: {"y": y + x})


def replicated_sums(update: str) -> Program:
    """Many threads hold a copy of each row's sum, and only one of them may add it."""

    @T.prim_func
    def main(x: T.Tensor(TILE, "float32"), y: T.Tensor((ROWS,), "float32")) -> None:
        with T.Kernel(1, threads=128):
            values = T.alloc_fragment(TILE, "float32")
            sums = T.alloc_fragment((ROWS,), "float32")
            T.copy(x, values)
            T.reduce_sum(values, sums, dim=1)
            if update == "tile":
                T.atomic_add(y, sums)
            else:
                for i in T.Parallel(ROWS):
                    T.atomic_add(y[i], sums[i])

    return Program(main, lambda x, y: {"y": y + x.sum(1)})
