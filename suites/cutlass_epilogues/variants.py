"""The instantiations of the rowwise-scaled GEMM. Each costs a minute, so axes meet pairwise."""

from dataclasses import dataclass, replace

import torch

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
BF16, FP32 = torch.bfloat16, torch.float32
_NAMES = {E4M3: "e4m3", E5M2: "e5m2", BF16: "bf16", FP32: "fp32", None: "no"}


@dataclass(frozen=True)
class Tiling:
    """At least four epilogue steps a tile: with fewer, CUTLASS 3.4 needs more broadcast stages."""

    m: int
    n: int
    cluster_m: int
    cluster_n: int


SQUARE, TALL = Tiling(128, 128, 2, 1), Tiling(256, 64, 1, 2)


@dataclass(frozen=True)
class Variant:
    schedule: str
    #: The scale that multiplies last: "row" or "col".
    outer: str
    bias: torch.dtype | None
    accumulation: str
    dtype: torch.dtype
    tiling: Tiling
    activation: str = "identity"

    @property
    def fast(self) -> bool:
        return self.accumulation == "fast"

    @property
    def relu(self) -> bool:
        return self.activation == "relu"

    def __str__(self) -> str:
        t = self.tiling
        words = [self.schedule, f"{self.outer}outer", f"{_NAMES[self.bias]}bias", self.accumulation]
        words += [_NAMES[self.dtype], f"{t.m}x{t.n}", f"{t.cluster_m}x{t.cluster_n}"]
        return "_".join([*words, self.activation])


#: As PyTorch had it, and with the scales swapped, which was its way round the misaligned address.
ORIGINAL = Variant("pingpong", "row", FP32, "fast", E4M3, SQUARE)
SWAPPED = replace(ORIGINAL, outer="col")
#: The tiles that users pick for few rows, and for the highest speed.
SMALL = Variant("pingpong", "row", BF16, "precise", E4M3, Tiling(64, 128, 1, 1))
LARGE = Variant("cooperative", "col", None, "fast", E4M3, Tiling(256, 128, 2, 1))

VARIANTS = (
    ORIGINAL,
    SWAPPED,
    Variant("pingpong", "row", None, "precise", E5M2, TALL, "relu"),
    Variant("pingpong", "col", BF16, "fast", E5M2, TALL),
    Variant("cooperative", "row", BF16, "precise", E4M3, SQUARE, "relu"),
    Variant("cooperative", "col", FP32, "precise", E5M2, TALL),
    Variant("cooperative", "col", None, "fast", E5M2, SQUARE),
    Variant("cooperative", "col", FP32, "fast", E4M3, TALL, "relu"),
    Variant("pingpong", "col", BF16, "precise", E4M3, SQUARE, "relu"),
    Variant("cooperative", "row", None, "precise", E4M3, SQUARE),
    SMALL,
    LARGE,
)
