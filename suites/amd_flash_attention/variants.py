"""What is fixed when the kernel is compiled, and what is given at the launch."""

from dataclasses import dataclass
from importlib import metadata
from typing import Literal

import torch
from packaging.version import Version

from kernelgate.fixtures.attention_inputs import Sequences


@dataclass(frozen=True)
class Tiling:
    """A point of the tuning space."""

    block_m: int
    block_n: int
    threads: int
    stages: int = 2
    #: Matrix-core instructions fed by one load. Only AMD's code generator reads it.
    k_pack: int = 1

    def __str__(self) -> str:
        packed = f"-k_pack={self.k_pack}" if self.k_pack > 1 else ""
        return f"{self.block_m}x{self.block_n}-threads={self.threads}-stages={self.stages}{packed}"


@dataclass(frozen=True)
class Variant:
    tiling: Tiling
    channels: int = 64
    dtype: torch.dtype = torch.float16
    causal: bool = False
    #: How the walk over query tiles is spelled.
    loop: Literal["while", "T.While", "for"] = "while"
    #: Let TileLang split the block into TMA producers and consumers, as it does by default on
    #: Hopper. It can do that around `for` only.
    specialised: bool = False

    def __str__(self) -> str:
        loop = "" if self.loop == "while" else f"-loop={self.loop}"
        problem = f"channels={self.channels}-dtype={self.dtype_name}-causal={self.causal}"
        return f"{self.tiling}-{problem}{loop}{'-specialised' if self.specialised else ''}"

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def pass_configs(self) -> dict[str, bool]:
        configs = {"tl.enable_fast_math": True, "tl.disable_warp_specialized": not self.specialised}
        if not self.specialised and Version(metadata.version("tilelang")).release < (0, 1, 9):
            # These still choose TMA loads, but only warp specialisation gives them a barrier.
            configs["tl.disable_tma_lower"] = True
        return configs

    @property
    def shared_bytes(self) -> int:
        """One tile of Q, and one of K and of V for each stage."""
        rows = self.tiling.block_m + 2 * max(self.tiling.stages, 1) * self.tiling.block_n
        return rows * self.channels * self.dtype.itemsize


@dataclass(frozen=True)
class Shape:
    rows: int
    keys: int
    #: As in `Sequences`.
    scores: str = "flat"
    batch: int = 2
    heads: int = 4
    kv_heads: int = 2
    splits: int = 2

    def __str__(self) -> str:
        heads = f"heads={self.heads}over{self.kv_heads}"
        return f"{self.batch}x{self.rows}x{self.keys}-{heads}-splits={self.splits}-{self.scores}"

    def draw(self, variant: Variant) -> tuple[torch.Tensor, ...]:
        """Q, K and V."""
        lengths = Sequences("", (self.rows,) * self.batch, (self.keys,) * self.batch, self.scores)
        packed = lengths.draw(self.heads, self.kv_heads, variant.channels, variant.dtype)
        return tuple(torch.unflatten(tensor, 0, (self.batch, -1)) for tensor in packed[:3])
