"""A block's walk over its tiles, with the scheduler carried through each kind of control flow."""

from collections.abc import Callable

import cutlass
import cutlass.cute as cute
from cutlass import Int32, const_expr

from kernelgate.suites.schedulers.schedulers import Scheduler

CARRIERS = ("while", "for", "if")

#: No grid gives a block this many tiles. A scheduler that repeats stops here instead of hanging.
MOST_VISITS = 40


@cute.jit
def walk(scheduler: Scheduler, carrier: cutlass.Constexpr, visit: Callable[..., None]) -> Int32:
    """Call `visit(batch, head, query_block, number)` for each tile; give the scheduler's marks.

    Under "if", the tiles of even query blocks are marked.
    """
    batch, head, query_block, valid = scheduler.current()
    if const_expr(carrier == "for"):
        for step in cutlass.range(MOST_VISITS):
            if valid:
                visit(batch, head, query_block, step)
            scheduler.advance()
            batch, head, query_block, valid = scheduler.current()
    else:
        number = Int32(0)
        while valid & (number < MOST_VISITS):
            visit(batch, head, query_block, number)
            number += 1
            scheduler.advance()
            if const_expr(carrier == "if"):  # noqa: SIM102 (one is static, the other dynamic)
                if query_block % 2 == 0:
                    scheduler.mark()
            batch, head, query_block, valid = scheduler.current()
    return scheduler.marks


@cute.jit
def slot(shape: tuple[Int32, ...], batch: Int32, head: Int32, query_block: Int32) -> Int32:
    """A tile's place in a flat array. Coordinates off the grid get the one place after its end."""
    batches, heads, query_blocks = shape
    place = batches * heads * query_blocks
    inside = (batch < batches) & (head < heads) & (query_block < query_blocks)
    if inside & (batch >= 0) & (head >= 0) & (query_block >= 0):
        place = (batch * heads + head) * query_blocks + query_block
    return place
