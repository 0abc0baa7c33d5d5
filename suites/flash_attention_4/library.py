"""Calls the installed FlashAttention-4 through its public functions."""

import importlib
import os
from dataclasses import dataclass
from itertools import accumulate
from types import ModuleType
from typing import Any
from unittest.mock import Mock, patch

import torch
from torch import Tensor

from kernelgate.fixtures.attention_inputs import Sequences
from kernelgate.fixtures.tile_grids import WAVE
from kernelgate.testing import Gpu, companion, phase

HEADS = 4


def load(gpu: Gpu) -> ModuleType:
    """Imported by each case, not by its module, so that a failure is recorded for every case."""
    companion("flash-attn-4")
    with phase("import"):
        if not gpu.target.runs:
            _describe_absent_gpu(gpu.target.arch)
        return importlib.import_module("flash_attn.cute")


def _describe_absent_gpu(arch: str) -> None:
    """Answer what the library would ask the driver while it compiles."""
    os.environ["FLASH_ATTENTION_ARCH"] = arch
    os.environ["FLASH_ATTENTION_NUM_SMS"] = str(WAVE)
    # Its persistent schedulers size their grid by this, whatever the variable says.
    hardware = Mock(**{"get_device_multiprocessor_count.return_value": WAVE})
    for module in ("cutlass.utils", "cutlass.utils.hardware_info"):
        vars(importlib.import_module(module))["HardwareInfo"] = Mock(return_value=hardware)


@dataclass(frozen=True)
class Variant:
    """What selects a compiled kernel."""

    layout: str
    causal: bool
    kv_heads: int
    channels: int
    dtype: torch.dtype

    def __str__(self) -> str:
        mask = "causal" if self.causal else "full"
        heads = "mha" if self.kv_heads == HEADS else f"gqa{HEADS // self.kv_heads}"
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{self.layout}_{mask}_{heads}_d{self.channels}_{dtype}"

    def draw(self, sequences: Sequences) -> tuple[Tensor, ...]:
        return sequences.draw(HEADS, self.kv_heads, self.channels, self.dtype)


@dataclass(frozen=True)
class Attend:
    """Takes and gives packed tensors, whichever layout the library is called with."""

    library: ModuleType
    variant: Variant
    sequences: Sequences

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the log-sum-exp as [rows, heads]."""
        rows, keys = self.sequences.q_lengths, self.sequences.k_lengths
        options = {"causal": self.variant.causal, "return_lse": True}
        if self.variant.layout == "dense":
            batched = (torch.unflatten(tensor, 0, (len(rows), -1)) for tensor in (q, k, v))
            out, lse = self.library.flash_attn_func(*batched, **options)
            return out.flatten(0, 1), lse.mT.flatten(0, 1)
        out, lse = self.library.flash_attn_varlen_func(
            q,
            k,
            v,
            cu_seqlens_q=_starts(rows, q.device),
            cu_seqlens_k=_starts(keys, q.device),
            max_seqlen_q=max(rows),
            max_seqlen_k=max(keys),
            **options,
        )
        return out, lse.mT

    def backward(self, q: Tensor, k: Tensor, v: Tensor, dout: Tensor) -> tuple[Tensor, ...]:
        """The gradients of q, k and v."""
        leaves = [tensor.detach().requires_grad_() for tensor in (q, k, v)]
        out, _ = self.forward(*leaves)
        return torch.autograd.grad(out, leaves, dout)

    def compile_backward(self, q: Tensor, k: Tensor, v: Tensor, dout: Tensor) -> None:
        """The same calls on fake tensors, without autograd: with no GPU, its engine aborts."""

        def apply(function: Any, *args: Any) -> Any:
            context = Mock(needs_input_grad=[getattr(arg, "requires_grad", False) for arg in args])
            out, lse = function.forward(context, *args)
            context.saved_tensors = context.save_for_backward.call_args.args
            function.backward(context, torch.empty_like(out), None)
            return out, lse

        with torch.no_grad(), patch.object(torch.autograd.Function, "apply", classmethod(apply)):
            self.forward(*(tensor.requires_grad_() for tensor in (q, k, v)))


def _starts(lengths: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor([0, *accumulate(lengths)], dtype=torch.int32).to(device)
