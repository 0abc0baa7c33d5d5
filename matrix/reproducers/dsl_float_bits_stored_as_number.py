"""Stores the low byte of the bits of 7.0, which is 0. Masked in a word, it is right."""

import cutlass
import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack


@cute.kernel
def kernel(x: cute.Tensor, byte: cute.Tensor, word: cute.Tensor) -> None:
    byte[0] = (x[0] * 3.5).bitcast(cutlass.Int32).to(cutlass.Uint8)
    word[0] = (x[1] * 3.5).bitcast(cutlass.Int32) & 0xFF  # The control.


@cute.jit
def main(x: cute.Tensor, byte: cute.Tensor, word: cute.Tensor) -> None:
    kernel(x, byte, word).launch(grid=(1, 1, 1), block=(1, 1, 1))


x = torch.tensor([2.0, 2.0], device="cuda")
byte = torch.ones(1, dtype=torch.uint8, device="cuda")
word = torch.ones(1, dtype=torch.int32, device="cuda")
main(from_dlpack(x), from_dlpack(byte), from_dlpack(word))
got, want = [byte.item(), word.item()], [0, 0]
assert got == want, f"got {got}, want {want}"
