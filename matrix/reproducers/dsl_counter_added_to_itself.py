"""Takes twice a loop's counter modulo 7. With `i * 2` for `i + i` it is right."""

import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack


@cute.jit
def main(y: cute.Tensor) -> None:
    for i in range(8):
        y[i] = (i + i) % 7


y = torch.zeros(8, dtype=torch.int32)
main(from_dlpack(y))  # This runs on the host. In a kernel, the PTX stores the same values.
got, want = y.tolist(), [0, 2, 4, 6, 1, 3, 5, 0]
assert got == want, f"got {got}, want {want}"
