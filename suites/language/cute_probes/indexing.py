"""Layout algebra on a run-time index, against the formula that it stands for."""

from collections.abc import Callable
from typing import Any

import cutlass.cute as cute
import torch
from cutlass import Int32, Int64

from kernelgate.suites.language.cute_probes.launching import Kernel, array, compile_kernel, thread
from kernelgate.testing import Gpu, assert_exact

INDICES = 96
_FAR = 2**30 + 1


def _matrix(n: Any) -> cute.Layout:
    return cute.make_layout((96, n), stride=(n, 1))


def _tile_corner(i: Int32, n: Any) -> Any:
    coordinates = cute.make_identity_tensor((96, 4 * n))
    row, col = cute.local_tile(coordinates, (4, 2), (i // 8, i % 2))[3, 1]
    return row * 1000 + col


def _digits(i: Int32, n: Any) -> Any:
    (low, middle), high = cute.idx2crd(i, ((2, n), 96))
    return low + 10 * middle + 10000 * high


def _fast_divmod(i: Int32, n: Any) -> Any:
    quotient, remainder = divmod(2**31 - 1 - i, cute.fast_divmod_create_divisor(n))
    return Int64(quotient) * 1000 + remainder


def _far_pointer(i: Int32, n: Any) -> Any:
    layout = cute.make_layout((96, 4), stride=(Int64(n) * _FAR, 1))
    tensor = cute.make_tensor(cute.make_ptr(Int32, 0, assumed_align=4), layout)
    return tensor[i, None].iterator.toint()


#: A function of the index and of a size, as the DSL spells it and as arithmetic.
FORMULAS: dict[str, tuple[Callable[[Any, Any], Any], Callable[[int, int], int]]] = {
    "nested": (
        lambda i, n: cute.make_layout(((2, n), 96), stride=((7, 100), -3))(i),
        lambda i, n: i % 2 * 7 + i // 2 % n * 100 - i // (2 * n) * 3,
    ),
    "idx2crd": (_digits, lambda i, n: i % 2 + i // 2 % n * 10 + i // (2 * n) * 10000),
    "zipped_divide": (
        lambda i, n: cute.zipped_divide(_matrix(n), (4, 1))((i % 4, (i // 4, n - 1))),
        lambda i, n: i * n + n - 1,
    ),
    "tiles": (
        lambda i, n: cute.size(cute.zipped_divide(cute.make_layout((i + 1, n)), (8, 4)), mode=[1]),
        lambda i, n: -(-(i + 1) // 8) * -(-n // 4),
    ),
    "local_tile": (_tile_corner, lambda i, n: (i // 8 * 4 + 3) * 1000 + i % 2 * 2 + 1),
    "composition": (
        lambda i, n: cute.composition(
            cute.make_layout(96, stride=n), cute.make_layout((8, 12), stride=(12, 1))
        )(i),
        lambda i, n: (i % 8 * 12 + i // 8) * n,
    ),
    "cosize": (
        lambda i, n: cute.cosize(cute.make_layout((i + 1, n), stride=(n + 3, 1))),
        lambda i, n: i * (n + 3) + n,
    ),
    "swizzle": (
        lambda i, n: cute.make_composed_layout(
            cute.make_swizzle(2, 1, 3), 0, cute.make_layout(128)
        )(i),
        lambda i, n: i ^ (i >> 3 & 6),
    ),
    "ceil_div": (lambda i, n: cute.ceil_div(i, n), lambda i, n: -(-i // n)),
    "assumed_multiple": (
        lambda i, n: (cute.assume(i * 8, divby=8) + 4) // 8 * n + cute.assume(i * 8, divby=8) % 16,
        lambda i, n: i * n + i * 8 % 16,
    ),
    "fast_divmod": (_fast_divmod, lambda i, n: (2**31 - 1 - i) // n * 1000 + (2**31 - 1 - i) % n),
    "far_pointer": (_far_pointer, lambda i, n: 4 * i * n * _FAR),
}


def check_formulas(gpu: Gpu, names: tuple[str, ...], size: int, *, static: bool) -> None:
    kernel = gpu.build(_build, names, size if static else None)
    out = gpu.output(len(names), INDICES, dtype=torch.int64)
    gpu.launch(kernel, out, size)
    for name, got in zip(names, out, strict=True):
        formula = FORMULAS[name][1]
        assert_exact(got, torch.tensor([formula(i, size) for i in range(INDICES)]), name)


def _build(names: tuple[str, ...], size: int | None) -> Kernel:
    return compile_kernel(_evaluate, "int64", int, threads=INDICES, names=names, static=size)


def _evaluate(out: cute.Pointer, size: Int32, names: tuple[str, ...], static: int | None) -> None:
    for row, name in enumerate(names):
        traced = FORMULAS[name][0]
        array(out, len(names), INDICES)[row, thread()] = Int64(traced(thread(), static or size))
