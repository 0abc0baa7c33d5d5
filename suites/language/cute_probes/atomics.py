"""Atomics on global and on shared memory: what is left, and what each thread is handed."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import cutlass
import cutlass.cute as cute
import cutlass.utils
import torch
from cutlass import Constexpr, Int32, const_expr

from kernelgate.suites.language.cute_probes.launching import (
    TYPES,
    Kernel,
    array,
    compile_kernel,
    thread,
)
from kernelgate.suites.language.cute_probes.values import INTEGERS, limits, tensor
from kernelgate.testing import Gpu, assert_exact

THREADS = 96
COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "max": max,
    "min": min,
}


def check_combined(gpu: Gpu, dtype: str, space: str, ops: tuple[str, ...]) -> None:
    """Three threads of different warps meet in each cell, with values from all over the range."""
    kernel = gpu.build(_build_combine, dtype, space, ops)
    least, most = limits(dtype) if dtype in INTEGERS else (-100, 100)
    draws = torch.randint(2**62, (4 * 32,)).tolist()
    numbers = [least + draw * 5 % (most - least) for draw in draws]
    cells = gpu.inout(tensor(numbers[THREADS:], dtype).repeat(len(ops), 1))
    gpu.launch(kernel, gpu.input(tensor(numbers[:THREADS], dtype)), cells)
    for op, got in zip(ops, cells, strict=True):
        want = [functools.reduce(COMBINE[op], numbers[lane::32]) for lane in range(32)]
        assert_exact(got, tensor(want, dtype), op)


def check_tickets(gpu: Gpu, op: str, blocks: int) -> None:
    """Whatever the order, what the threads are handed and what is left form one chain."""
    kernel = gpu.build(_build_tickets, op)
    count = blocks * THREADS
    tickets = gpu.inout(torch.zeros(count + 1, dtype=torch.int32))
    gpu.launch(kernel, tickets, blocks=blocks, atomics=True)
    assert_exact(tickets, torch.arange(count + 1), "tickets", any_order=True)


def _build_combine(dtype: str, space: str, ops: tuple[str, ...]) -> Kernel:
    constants = {"dtype": TYPES[dtype], "space": space, "ops": ops}
    return compile_kernel(_combine, dtype, dtype, threads=THREADS, **constants)


def _build_tickets(op: str) -> Kernel:
    return compile_kernel(_take_ticket, "int32", threads=THREADS, op=op)


@cute.jit
def _combine(
    x: cute.Pointer, out: cute.Pointer, dtype: Constexpr, space: Constexpr, ops: Constexpr
) -> None:
    size = 32 * len(ops)
    cells = results = array(out, size)
    if const_expr(space == "shared"):
        cells = cutlass.utils.SmemAllocator().allocate_tensor(dtype, cute.make_layout(size), 16)
        for i in range(thread(), size, THREADS):
            cells[i] = results[i]
        cute.arch.sync_threads()
    for row, op in enumerate(ops):
        cell = cells.iterator + (32 * row + cute.arch.lane_idx())
        getattr(cute.arch, f"atomic_{op}")(cell, dtype(array(x, THREADS)[thread()]))
    if const_expr(space == "shared"):
        cute.arch.sync_threads()
        for i in range(thread(), size, THREADS):
            results[i] = cells[i]


@cute.jit
def _take_ticket(counter: cute.Pointer, op: Constexpr) -> None:
    if const_expr(op == "add"):
        ticket = cute.arch.atomic_add(counter, Int32(1))
    elif const_expr(op == "exch"):
        ticket = cute.arch.atomic_exch(counter, thread() + 1)
    else:
        # Each failure is another thread's success, so the tries are bounded by the threads.
        ticket, seen, tries = Int32(-1), Int32(0), Int32(0)
        while seen != ticket and tries <= cute.arch.grid_dim()[0] * THREADS:
            ticket, tries = seen, tries + 1
            seen = cute.arch.atomic_cas(counter, cmp=ticket, val=ticket + 1)
    # Used three times, taken once.
    array(counter + 1 + thread(), 1)[0] = ticket + ticket - ticket
