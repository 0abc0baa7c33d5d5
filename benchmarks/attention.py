"""Times the AMD flash attention suite's kernel beside torch's flash backend, on the GPU present.

Run it with the Python of a tilelang env. It exits with 1 if a result is wrong, or if no kernel
reaches the goal: a slow kernel would not exercise the pipelines that break.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import tilelang
import torch
from timing import teraflops
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from kernelgate.machine.hardware import find_device
from kernelgate.suites.amd_flash_attention.grids import FAST
from kernelgate.suites.amd_flash_attention.launching import compile_attention
from kernelgate.suites.amd_flash_attention.variants import Variant
from kernelgate.testing import Target

BATCH, HEADS, LENGTH, CHANNELS = 4, 16, 4096, 128
FLOPS = 4 * BATCH * HEADS * LENGTH**2 * CHANNELS
GOAL = 1.25
#: Each side rounds its weights and its result to fp16, which makes about a quarter of this.
TOLERANCE = 2 * torch.finfo(torch.float16).eps


def fill_cache(variant: Variant, target: Target) -> str | None:
    """Compile into TileLang's disk cache. Return the error, if there is one."""
    try:
        compile_attention(variant, target)
    except Exception as error:
        return str(error).strip().partition("\n")[0]
    return None


def torch_flash(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return scaled_dot_product_attention(*(t.transpose(1, 2) for t in (q, k, v))).transpose(1, 2)


def main() -> int:
    if not (device := find_device()):
        sys.exit("this benchmark needs a GPU")
    target = Target(device.arch, runs=True)
    with ProcessPoolExecutor(len(FAST), mp_context=get_context("spawn")) as pool:
        errors = list(pool.map(partial(fill_cache, target=target), FAST))

    q, k, v = torch.randn(3, BATCH, LENGTH, HEADS, CHANNELS, device="cuda", dtype=torch.float16)
    want = torch_flash(q, k, v).float()
    baseline = teraflops(FLOPS, partial(torch_flash, q, k, v))
    print(f"{device.model}, tilelang {tilelang.__version__}, torch {torch.__version__}")
    print(f"B{BATCH} H{HEADS} S{LENGTH} D{CHANNELS}, fp16, not causal")
    print(f"{baseline:4.0f} TFLOP/s  1.00x  torch's flash backend")

    best, all_right = 0.0, True
    for variant, error in zip(FAST, errors, strict=True):
        if error:
            print(f"does not compile     {variant}: {error}")
            continue
        kernel, out = compile_attention(variant, target), torch.full_like(q, torch.nan)
        tiles = LENGTH // variant.tiling.block_m
        for splits in (tiles, 2):  # A block for each tile, and about one block for each SM.
            speed = teraflops(FLOPS, partial(kernel, q, k, v, out.fill_(torch.nan), splits))
            right = bool((out - want).norm() <= TOLERANCE * want.norm())
            all_right &= right
            best = max(best, speed if right else 0)
            note = "" if right else "  WRONG"
            print(f"{speed:4.0f} TFLOP/s  {speed / baseline:.2f}x  {variant}-{splits=}{note}")
    print(f"best: {best / baseline:.2f} times torch's flash backend; the goal is {GOAL}")
    return 0 if all_right and best >= GOAL * baseline else 1


if __name__ == "__main__":
    sys.exit(main())
