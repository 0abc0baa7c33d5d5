"""Kernels that pass one element for each thread through a function of `cute.arch`."""

from typing import Any

import cutlass.cute as cute
import cutlass.utils

from kernelgate.suites.language.cute_probes.launching import (
    TYPES,
    Kernel,
    array,
    compile_kernel,
    thread,
)

THREADS = 32


def build(body: Any, dtype: str) -> Kernel:
    return compile_kernel(body, dtype, dtype, threads=THREADS, dtype=TYPES[dtype])


def loaded(x: cute.Pointer, out: cute.Pointer, dtype: Any) -> None:
    """Each row of `out` is `x`: from global memory, with a cache hint, and from shared memory."""
    rows, mine = array(out, 3, THREADS), (x + thread()).llvm_ptr
    shared = cutlass.utils.SmemAllocator().allocate_array(dtype, THREADS)
    array(shared, THREADS)[thread()] = array(x, THREADS)[thread()]
    rows[0, thread()] = cute.arch.load(mine, dtype)
    rows[1, thread()] = cute.arch.load(mine, dtype, cop="cg")
    rows[2, thread()] = cute.arch.load((shared + thread()).llvm_ptr, dtype, ss="cta")


def stored(x: cute.Pointer, out: cute.Pointer, dtype: Any) -> None:
    """Each row of `out` is `x`: to global memory, with a cache hint, and through shared memory."""
    value = dtype(array(x, THREADS)[thread()])
    shared = cutlass.utils.SmemAllocator().allocate_array(dtype, THREADS)
    cute.arch.store((out + thread()).llvm_ptr, value)
    cute.arch.store((out + THREADS + thread()).llvm_ptr, value, cop="cg")
    cute.arch.store((shared + thread()).llvm_ptr, value, ss="cta")
    cute.arch.sync_threads()
    array(out, 3, THREADS)[2, thread()] = array(shared, THREADS)[thread()]


def ones_counted(x: cute.Pointer, out: cute.Pointer, dtype: Any) -> None:
    array(out, THREADS)[thread()] = dtype(cute.arch.popc(dtype(array(x, THREADS)[thread()])))
