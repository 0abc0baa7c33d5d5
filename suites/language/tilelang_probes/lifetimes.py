"""Shared buffers whose lives overlap in ways that a merge of their memory can miss."""

from typing import Any

import tilelang.language as T

from kernelgate.suites.language.tilelang_probes.probe import Program

SIZE, TRIPS = 512, 4


def overlapping(inside: str, spare: bool = True, mutant: str | None = None) -> Program:
    """`early` dies before the loop and `kept` outlives it. `late` is born `inside` it.

    Without that `spare` buffer, the only memory that `late` could take is still in use.
    """

    @T.macro
    def trip(b: Any, y: Any, kept: Any, late: Any, sums: Any, k: Any) -> None:
        for i in T.Parallel(SIZE):
            sums[i] = kept[SIZE - 1 - i] + b[k, i]
        T.copy(sums, late)
        for i in T.Parallel(SIZE):
            y[k, i] = late[SIZE - 1 - i]

    @T.prim_func
    def main(
        a: T.Tensor((SIZE,), "float32"),
        b: T.Tensor((TRIPS, SIZE), "float32"),
        y: T.Tensor((TRIPS, SIZE), "float32"),
        trips: T.int32,
    ) -> None:
        with T.Kernel(1, threads=128):
            # An odd size, so that what follows it needs padding to be aligned.
            early = T.alloc_shared((SIZE + 1,), "float32")
            kept = T.alloc_shared((SIZE,), "float32")
            late = kept if mutant == "live_buffers_merged" else T.alloc_shared((SIZE,), "float32")
            sums = T.alloc_fragment((SIZE,), "float32")
            if spare:
                for i in T.Parallel(SIZE):
                    early[SIZE - i] = a[i]
                for i in T.Parallel(SIZE):
                    kept[i] = early[i + 1]
            else:
                for i in T.Parallel(SIZE):
                    kept[i] = a[SIZE - 1 - i]
            if inside == "while":
                done = T.alloc_var("int32", init=0)
                while done < trips:
                    trip(b, y, kept, late, sums, done)
                    done += 1
            elif inside == "nested":
                for outer, inner in T.grid(TRIPS // 2, 2):
                    trip(b, y, kept, late, sums, outer * 2 + inner)
            elif inside == "branch":
                for k in T.serial(TRIPS + 1):
                    if k < trips:
                        trip(b, y, kept, late, sums, k)
            else:
                for k in T.serial(trips):
                    trip(b, y, kept, late, sums, k)

    return Program(main, lambda a, b: {"y": (a + b).flip(1)}, lambda: {"trips": TRIPS})
