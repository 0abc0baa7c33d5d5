"""One `T.gemm` on small integers, whose products and sums are exact in every type."""

from typing import Any

import tilelang.language as T
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Program

ALLOCATORS = {"s": T.alloc_shared, "r": T.alloc_fragment}
ACCUMULATORS = {"int8": "int32", "float64": "float64"}


def product(
    tile: tuple[int, int, int],
    threads: int,
    policy: str = "Square",
    order: str = "nn",
    spaces: str = "ss",
    clear: bool = False,
    dtype: str = "float16",
    mutant: str | None = None,
) -> Program:
    """For each operand, `order` says if it is transposed and `spaces` if it is in registers."""
    m, n, k = tile
    turn_a, turn_b = (letter == "t" for letter in order)
    shape_a, shape_b = (k, m) if turn_a else (m, k), (n, k) if turn_b else (k, n)
    wide = ACCUMULATORS.get(dtype, "float32")

    @T.prim_func
    def main(
        a: T.Tensor(shape_a, dtype), b: T.Tensor(shape_b, dtype), c: T.Tensor((m, n), wide)
    ) -> None:
        with T.Kernel(1, threads=threads):
            left = ALLOCATORS[spaces[0]](shape_a, dtype)
            right = ALLOCATORS[spaces[1]](shape_b, dtype)
            total = T.alloc_fragment((m, n), wide)
            T.copy(a, left)
            T.copy(b, right)
            T.copy(c, total)
            if mutant == "one_term_dropped":
                for i, j in T.Parallel(*shape_a):
                    left[i, j] = T.if_then_else(i == m - 1 and j == k - 1, 0, left[i, j])
            T.gemm(
                left,
                right,
                total,
                transpose_A=turn_a,
                transpose_B=turn_b,
                policy=getattr(T.GemmWarpPolicy, policy),
                clear_accum=clear and mutant != "clear_ignored",
            )
            T.copy(total, c)

    def reference(a: Tensor, b: Tensor, c: Tensor) -> dict[str, Tensor]:
        return {"c": (a.T if turn_a else a) @ (b.T if turn_b else b) + (0 if clear else c)}

    return Program(main, reference)


def sliced_product(axis: str) -> Program:
    """The operands are the second halves of their buffers along one axis."""
    m, n, k = (
        size * (2 if name == axis else 1) for name, size in (("m", 64), ("n", 64), ("k", 128))
    )
    rows, cols, depth = slice(m - 64, m), slice(n - 64, n), slice(k - 128, k)

    @T.prim_func
    def main(
        a: T.Tensor((m, k), "bfloat16"),
        b: T.Tensor((n, k), "bfloat16"),
        c: T.Tensor((64, 64), "float32"),
    ) -> None:
        with T.Kernel(1, threads=128):
            left = T.alloc_shared((m, k), "bfloat16")
            right = T.alloc_shared((n, k), "bfloat16")
            total = T.alloc_fragment((64, 64), "float32")
            T.copy(a, left)
            T.copy(b, right)
            T.clear(total)
            T.gemm(left[rows, depth], right[cols, depth], total, transpose_B=True)
            T.copy(total, c)

    return Program(main, lambda a, b: {"c": a[rows, depth] @ b[cols, depth].T})


def epilogue(then: str, rows: int, threads: int) -> Program:
    """What follows a product must agree with it on which thread holds which element."""
    cols, depth = 64, 16

    @T.macro
    def finish(total: Any, right: Any, c: Any) -> None:
        if then == "staged":
            staged = T.alloc_shared((rows, cols), "float16")
            T.copy(total, staged)
            T.copy(staged, c)
        elif then == "reduced":
            sums = T.alloc_fragment((cols,), "float32")
            maxima = T.alloc_fragment((rows,), "float32")
            T.reduce_sum(total, sums, dim=0)
            T.reduce_max(total, maxima, dim=1)
            for i, j in T.Parallel(rows, cols):
                total[i, j] += sums[j] - maxima[i]
            T.copy(total, c)
        else:
            halves = T.alloc_fragment((rows, cols), "float16")
            second = T.alloc_fragment((rows, depth), "float32")
            T.copy(total, halves)
            T.gemm(halves, right, second, False, True, T.GemmWarpPolicy.FullRow, True)
            T.copy(second, c)

    shape = (rows, depth if then == "multiplied" else cols)
    dtype = "float16" if then == "staged" else "float32"
    policy = T.GemmWarpPolicy.FullRow if then == "multiplied" else T.GemmWarpPolicy.Square

    @T.prim_func
    def main(
        a: T.Tensor((rows, depth), "float16"),
        b: T.Tensor((depth, cols), "float16"),
        c: T.Tensor(shape, dtype),
    ) -> None:
        with T.Kernel(1, threads=threads):
            left = T.alloc_shared((rows, depth), "float16")
            right = T.alloc_shared((depth, cols), "float16")
            total = T.alloc_fragment((rows, cols), "float32")
            T.copy(a, left)
            T.copy(b, right)
            T.gemm(left, right, total, policy=policy, clear_accum=True)
            finish(total, right, c)

    def reference(a: Tensor, b: Tensor) -> dict[str, Tensor]:
        c = a @ b
        return {
            "c": {"reduced": c + c.sum(0) - c.amax(1, True), "multiplied": c @ b.T}.get(then, c)
        }

    return Program(main, reference)
