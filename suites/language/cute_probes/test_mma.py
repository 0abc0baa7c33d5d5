"""Matrix multiplies of small integers, which are exact in every accumulator."""

import pytest
import torch

from kernelgate.fixtures.pairwise import pairwise
from kernelgate.suites.language.cute_probes.mma import GroupMma, WarpMma, check_product
from kernelgate.testing import cases, deadline, inputs

pytestmark = deadline("launch", 8)

WARPS = pairwise(
    ("float16", "bfloat16"),
    ("float32", "float16"),
    ("kk", "kn", "mk", "mn"),
    (8, 16),
    ("1x1", "4x1", "2x2"),
    ("matrix", "plain"),
    where=lambda dtype, accumulator, *_: (dtype, accumulator) != ("bfloat16", "float16"),
)
GROUPS = [
    ("float16", "float16", "float32", "kk", "SW128", 8, 1),
    ("float16", "float16", "float16", "mn", "SW64", 96, 2),
    ("float16", "float16", "float32", "rn", "INTER", 24, 2),
    ("float16", "float16", "float16", "rk", "SW32", 256, 1),
    ("bfloat16", "bfloat16", "float32", "kn", "SW128", 256, 2),
    ("bfloat16", "bfloat16", "float32", "mk", "SW32", 40, 1),
    ("bfloat16", "bfloat16", "float32", "mn", "INTER", 8, 1),
    ("bfloat16", "bfloat16", "float32", "rk", "SW64", 128, 1),
    ("float8_e4m3fn", "float8_e4m3fn", "float32", "kk", "SW64", 128, 2),
    ("float8_e5m2", "float8_e4m3fn", "float32", "rk", "SW32", 24, 1),
    ("float8_e4m3fn", "float8_e5m2", "float16", "kk", "INTER", 64, 1),
    ("int8", "int8", "int32", "kk", "SW64", 48, 1),
    ("uint8", "int8", "int32", "kk", "SW32", 16, 2),
]


def operand(rows, dtype):
    """As uint8 the negative ones wrap, to values that would show a signed multiply."""
    return inputs.small_integers(rows, 64, dtype=torch.int32).to(getattr(torch, dtype))


@cases("dtype, accumulator, majors, k, warps, access", WARPS)
def test_warp_mma(gpu, dtype, accumulator, majors, k, warps, access):
    mma = WarpMma(accumulator, majors, k, tuple(map(int, warps.split("x"))), access)
    check_product(gpu, operand(16 * max(mma.warps[0], 2), dtype), operand(32, dtype), mma)


@cases("a, b, accumulator, majors, swizzle, n, groups", GROUPS)
def test_warpgroup_mma(gpu, a, b, accumulator, majors, swizzle, n, groups):
    if gpu.target.capability != 90:
        pytest.skip("only Hopper has warpgroup MMAs")
    mma = GroupMma(accumulator, majors, swizzle, groups)
    check_product(gpu, operand(64 * groups, a), operand(n, b), mma)
