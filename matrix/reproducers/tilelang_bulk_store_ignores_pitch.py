"""Copies a shared tile to a tensor whose rows are further apart than their length."""

import tilelang
import tilelang.language as T
import torch

ROWS, COLS, PITCH = 32, 8, 16


@T.prim_func
def main(y: T.StridedTensor((ROWS, COLS), (PITCH, 1), "int64")) -> None:
    with T.Kernel(1, threads=32):
        tile = T.alloc_shared((ROWS, COLS), "int64")
        T.fill(tile, 1)
        T.copy(tile, y)


padded = torch.zeros(ROWS, PITCH, dtype=torch.int64, device="cuda")
tilelang.compile(main)(padded[:, :COLS])
written = int(padded[:, COLS:].count_nonzero())
assert not written, f"got {written} elements written between the rows, want 0"
