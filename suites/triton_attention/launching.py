"""Builds a variant's kernels, and launches them on guarded tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from triton import cdiv

from kernelgate.fixtures.attention import Attention, attention
from kernelgate.fixtures.attention_inputs import Sequences
from kernelgate.fixtures.triton_launching import build
from kernelgate.suites.triton_attention import kernels
from kernelgate.testing import Gpu

HEADS, TILE = kernels.HEADS.value, kernels.TILE.value
#: The kernel that each mutant is planted in, where that is not the forward one.
_PLANTED_IN = {"missing_row_sum": "backward_queries", "one_head_of_group": "backward_keys"}


@dataclass(frozen=True)
class Variant:
    causal: bool
    kv_heads: int
    channels: int
    dtype: torch.dtype
    stages: int

    def __str__(self) -> str:
        mask, dtype = "causal" if self.causal else "full", str(self.dtype).removeprefix("torch.")
        return f"{mask}-kv{self.kv_heads}-d{self.channels}-{dtype}-stages{self.stages}"

    def draw(self, lengths: Sequences) -> tuple[Tensor, ...]:
        return lengths.draw(HEADS, self.kv_heads, self.channels, self.dtype)

    def reference(self, lengths: Sequences, tensors: Sequence[Tensor]) -> Attention:
        q, k, v, dout = tensors
        return attention(q, k, v, dout, lengths.q_lengths, lengths.k_lengths, causal=self.causal)


class Attend:
    """One problem in guarded memory. `tensors` are q, k, v and the output's gradient."""

    def __init__(
        self,
        gpu: Gpu,
        variant: Variant,
        lengths: Sequences,
        tensors: Sequence[Tensor],
        mutant: str | None = None,
    ) -> None:
        self._gpu, self._variant, self._lengths, self._mutant = gpu, variant, lengths, mutant
        self._q, self._k, self._v, self._dout = map(gpu.input, tensors)
        pairs = [(0, 0), *zip(lengths.q_lengths, lengths.k_lengths, strict=True)]
        self._starts = gpu.input(torch.tensor(pairs).cumsum(0).int())
        self.out, self._lse = self._like(self._q), gpu.output(len(self._q), HEADS)

    def forward(self) -> tuple[Tensor, Tensor]:
        """The output and the log-sum-exp."""
        self._forward()()
        return self.out, self._lse

    def backward(self) -> tuple[Tensor, Tensor, Tensor]:
        """The gradients of q, k and v, after a forward pass. All is built before any launch."""
        given = self._q, self._k, self._v, self._dout
        dq, dk, dv = map(self._like, given[:3])
        sums = self._gpu.output(*self._lse.shape)
        steps = (
            self._forward(),
            self._step("backward_queries", *given, self.out, self._lse, sums, dq),
            self._step("backward_keys", *given, self._lse, sums, dk, dv),
        )
        for step in steps:
            step()
        return dq, dk, dv

    def _forward(self) -> Callable[[], None]:
        return self._step("forward", self._q, self._k, self._v, self.out, self._lse)

    def _like(self, tensor: Tensor) -> Tensor:
        return self._gpu.output(*tensor.shape, dtype=tensor.dtype)

    def _step(self, name: str, *tensors: Tensor) -> Callable[[], None]:
        variant, lengths, args = self._variant, self._lengths, (*tensors, self._starts)
        planted = _PLANTED_IN.get(self._mutant or "", "forward") == name
        settings: dict[str, Any] = {
            "KV_HEADS": variant.kv_heads,
            "CHANNELS": variant.channels,
            "CAUSAL": variant.causal,
            "MUTANT": self._mutant if planted else None,
            "num_stages": variant.stages,
        }
        kernel = build(self._gpu, getattr(kernels, name), *args, **settings)
        sizes, heads = lengths.q_lengths, HEADS
        if name == "backward_keys":
            sizes, heads = lengths.k_lengths, variant.kv_heads
        return lambda: self._gpu.launch(kernel, (cdiv(max(sizes), TILE), heads, len(sizes)), *args)
