"""Reads a column of a tile of a swizzled tensor, and the same elements of the whole tensor."""

import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack


@cute.jit
def main(x: cute.Tensor, y: cute.Tensor) -> None:
    plain = cute.make_layout((8, 16), stride=(16, 1))
    layout = cute.make_composed_layout(cute.make_swizzle(2, 2, 2), 0, plain)
    whole = cute.make_tensor(x.iterator, layout)
    tile = cute.local_tile(whole, (4, 8), (1, 1))
    for row in range(4):
        y[0, row] = tile[row, 0]
        y[1, row] = whole[4 + row, 8]  # The control.


x = torch.arange(256, dtype=torch.int32)
y = torch.zeros(2, 4, dtype=torch.int32)
main(from_dlpack(x), from_dlpack(y))  # This runs on the host, and needs no GPU.
got, want = y.tolist(), [[72, 92, 96, 116]] * 2
assert got == want, f"got {got}, want {want}"
