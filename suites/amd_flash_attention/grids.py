"""The kernels that are built, and the shapes that each one meets."""

from torch import bfloat16, float16

from kernelgate.suites.amd_flash_attention.variants import Shape, Tiling, Variant

# Head size, dtype and mask meet pairwise. Each fits the 64 KiB of shared memory of gfx942.
KERNELS = (
    Variant(Tiling(64, 64, 128), 64, float16, causal=False),
    Variant(Tiling(64, 64, 128, stages=1), 128, bfloat16, causal=True),
    Variant(Tiling(128, 64, 256), 64, bfloat16, causal=False),
    Variant(Tiling(128, 32, 256), 128, float16, causal=True),
    Variant(Tiling(64, 32, 128, stages=3), 64, float16, causal=True, loop="T.While"),
    Variant(Tiling(64, 32, 128, stages=0), 128, bfloat16, causal=False, loop="T.While"),
    Variant(Tiling(256, 64, 512), 64, bfloat16, causal=True),
    Variant(Tiling(64, 256, 128, stages=0), 64, float16, causal=False),
)

#: What benchmarks/attention.py times. The tiles are Hopper's size.
FAST = (
    Variant(Tiling(128, 128, 256), 128),
    Variant(Tiling(64, 128, 128, stages=1), 128),
    Variant(Tiling(128, 128, 256), 128, loop="for", specialised=True),
    Variant(Tiling(128, 128, 256, stages=3), 128, loop="for", specialised=True),
)

# A wavefront has 64 threads, so 32 rows can be shared out among 128 threads here.
AMD_KERNELS = (
    Variant(Tiling(64, 64, 256, stages=1, k_pack=2), 128, float16, causal=False),
    Variant(Tiling(128, 64, 256), 64, bfloat16, causal=True),
    Variant(Tiling(32, 32, 128, stages=0), 128, bfloat16, causal=False, loop="T.While"),
    Variant(Tiling(128, 32, 512, stages=0, k_pack=2), 64, float16, causal=True),
    Variant(Tiling(256, 128, 512, stages=0), 64, float16, causal=False),
)

#: The tilings that https://github.com/tile-ai/tilelang/pull/1701 took out of the tuning space.
REPORTED = (Tiling(32, 32, 256, 0), Tiling(64, 64, 512, 0), Tiling(32, 32, 512, 0))

#: Tails on both axes, several steps, two turns of the loop, and groups that `%` gets wrong.
ORDINARY = Shape(200, 333, "peaked")
#: Long enough for the roundings of an fp16 accumulator to outgrow those of the weights.
LONG = Shape(8, 16384, "level", batch=1, heads=2, kv_heads=1)


def edges(tiling: Tiling) -> list[Shape]:
    m, n = tiling.block_m, tiling.block_n
    return [
        Shape(1, 1, splits=1),
        # With negative scores, one key of zero padding would take over its row.
        Shape(m - 1, n - 1, "negative", kv_heads=4),
        Shape(m, n, kv_heads=1, splits=1),
        Shape(m + 1, n + 1, "negative", splits=1),
        Shape(m + 1, 1, "negative"),
        # Two to five steps: fewer than the stages, as many, and more.
        Shape(1, 2 * n, "peaked", heads=6),
        Shape(m - 1, 2 * n + 1, "peaked", heads=6, kv_heads=3),
        Shape(m, 4 * n - 1, "negative", batch=1, kv_heads=1),
        Shape(m + 1, 4 * n + 1, "peaked", batch=1),
        # Blocks with no tile, then blocks with unequal numbers of tiles.
        Shape(m + 3, n + 5, batch=3, heads=2, splits=5),
        Shape(3 * m - 1, 3 * n, "peaked", batch=1, heads=2),
        # Under a causal mask: whole tiles that see no key, then a diagonal through the corners.
        Shape(3 * m + 7, n // 2, batch=1, heads=2, kv_heads=1, splits=1),
        Shape(2 * m, 2 * m, batch=1, heads=2, kv_heads=1),
        Shape(2 * m - 1, 2 * m, "peaked", batch=1, heads=2, splits=1),
    ]


def turns(tiling: Tiling) -> list[Shape]:
    """A pipeline's state must survive from one query tile to the next, whatever the parity."""
    m, n = tiling.block_m, tiling.block_n
    return [
        Shape(2 * m + 1, n - 1, "negative", batch=1, splits=1),
        Shape(3 * m - 1, 5 * n + 1, "peaked", batch=1, heads=2, kv_heads=1),
    ]
