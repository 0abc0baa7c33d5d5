"""Times the CUTLASS suite's FP8 GEMM beside `torch._scaled_mm`, on a Hopper GPU.

Run it with the Python of a cutlass env. It exits with 1 if a result is wrong, or if no variant
reaches the goal.
"""

import random
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from timing import teraflops

from kernelgate.fixtures.scaled_gemm import normal_operands
from kernelgate.machine.capacity import workers
from kernelgate.machine.hardware import find_device
from kernelgate.machine.toolkit import current
from kernelgate.suites.cutlass_epilogues import building, rowwise
from kernelgate.suites.cutlass_epilogues.variants import BF16, E4M3, LARGE, ORIGINAL, SWAPPED
from kernelgate.toolchains.cutlass import Cutlass, headers_version

SIZE = 8192
GOAL = 0.9
TIMED = (ORIGINAL, SWAPPED, LARGE)
SWIZZLES = (1, 8)
#: The card throttles, and a kernel pays for the one before it, so each round is shuffled.
ROUNDS = 11
#: Each side rounds its result to bf16, which makes about a quarter of this.
TOLERANCE = torch.finfo(BF16).eps
TORCH = "torch._scaled_mm"


def main() -> int:
    if not (device := find_device()) or device.arch != building.ARCH:
        sys.exit("this benchmark needs a Hopper GPU")
    with ThreadPoolExecutor(workers(Cutlass.worker_memory)) as pool:
        libraries = dict(zip(TIMED, pool.map(rowwise.build, TIMED), strict=True))

    with torch.device("cuda"):
        given = normal_operands(SIZE, SIZE, SIZE, E4M3, torch.float32)
        d = torch.empty(SIZE, SIZE, dtype=BF16)
    tensors = (given.a, given.b, given.row_scale, given.col_scale)
    theirs = partial(rowwise.torch_gemm, *tensors, None, fast=True)
    launches: dict[str, Callable[[], object]] = {TORCH: theirs}
    product = theirs().float()
    for variant, library in libraries.items():
        want = product + given.bias if variant.bias else product
        for swizzle in SWIZZLES:
            launch = partial(rowwise.gemm, library, *tensors, given.bias, d, swizzle=swizzle)
            d.fill_(torch.nan)
            launch()
            if not (d - want).norm() <= TOLERANCE * want.norm():
                sys.exit(f"{variant} gives a wrong result with {swizzle=}")
            launches[f"{variant} {swizzle=}"] = launch

    orders = (random.Random(seed).sample(list(launches), len(launches)) for seed in range(ROUNDS))
    rounds = [{name: teraflops(2 * SIZE**3, launches[name]) for name in order} for order in orders]
    speed = {name: statistics.median(each[name] for each in rounds) for name in launches}
    print(f"{device.model}, CUTLASS {headers_version()}, nvcc {current().version}", end=", ")
    print(f"torch {torch.__version__}; {SIZE}^3, e4m3, fast accumulation")
    for name, median in speed.items():
        low, high = (pick(each[name] for each in rounds) for pick in (min, max))
        print(
            f"{median:4.0f} TFLOP/s ({low:.0f} to {high:.0f})  {median / speed[TORCH]:.2f}x  {name}"
        )
    best = {v: max(speed[f"{v} {swizzle=}"] for swizzle in SWIZZLES) for v in TIMED}
    print(f"swapping the scales changes the time by {best[ORIGINAL] / best[SWAPPED] - 1:+.1%}")
    ratio = max(best.values()) / speed[TORCH]
    print(f"best: {ratio:.2f} times {TORCH}; the goal is {GOAL}")
    return 0 if ratio >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
