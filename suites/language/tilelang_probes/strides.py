"""Each way to load from and to store to a tensor whose rows are further apart than their length."""

from typing import Any

import tilelang.language as T

from kernelgate.suites.language.tilelang_probes.probe import Program, unrolled

ROWS, COLS = 8, 32
#: The ways of each family. An instruction is named by its width in bits.
WAYS: dict[str, tuple[Any, ...]] = {
    "statements": ("element", "parallel", "fragment", "shared", "atomic"),
    "instructions": (32, 64, 128),
}


def strided(family: str, x_pitch: int, y_pitch: int) -> Program:
    """Each way moves all of `x` to its own part of `y`, which starts as zeros."""
    ways = WAYS[family]

    @T.macro
    def move(part: int, way: Any, x: Any, y: Any) -> None:
        row, col = T.get_thread_binding() // COLS, T.get_thread_binding() % COLS
        if way == "element":
            y[part, row, col] = x[row, col]
        elif way == "parallel":
            for i, j in T.Parallel(ROWS, COLS):
                y[part, i, j] = x[i, j]
        elif way == "atomic":
            T.atomic_add(y[part, row, col], x[row, col])
        elif family == "statements":
            tile = getattr(T, f"alloc_{way}")((ROWS, COLS), "int32")
            T.copy(x, tile)
            T.copy(tile, y[part, :, :])
        elif col % (way // 32) == 0:
            words = getattr(T, f"ldg{way}")(x[row, col : col + way // 32])
            getattr(T, f"stg{way}")(y[part, row, col : col + way // 32], words)

    @T.prim_func
    def main(
        x: T.StridedTensor((ROWS, COLS), (x_pitch, 1), "int32"),
        y: T.StridedTensor((len(ways), ROWS, COLS), (ROWS * y_pitch, y_pitch, 1), "int32"),
    ) -> None:
        with T.Kernel(1, threads=ROWS * COLS):
            unrolled(move, ways, x, y)

    return Program(main, lambda x: {"y": x.expand(len(ways), -1, -1)}, parts=list(map(str, ways)))
