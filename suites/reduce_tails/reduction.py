"""Max, min, absmax or sum along one axis of a matrix."""

from typing import Any

import tilelang.language as T

from kernelgate.suites.reduce_tails.grid import TILE, Form
from kernelgate.suites.reduce_tails.operations import SPOILER, combine, identity
from kernelgate.suites.reduce_tails.tiling import Tiling, load
from kernelgate.testing import Target


def reduction(form: Form, target: Target, mutant: str | None = None) -> Any:
    tiling = Tiling.of(form, target, mutant)
    op, lanes = form.op, tiling.block_lanes
    working = "float16" if mutant == "accumulate_in_fp16" else form.result_dtype
    reduce_tile = getattr(T, f"reduce_{op}")
    stored = tiling.lanes + {"write_past_end": 1, "unwritten_output": -1}.get(mutant or "", 0)

    def masked(value: Any, counts: Any) -> Any:
        if mutant == "unmasked":
            return value
        if mutant == "read_unwritten_shared":
            # Right for any finite leftover, so only poisoned shared memory shows it.
            return value * T.cast(counts, working)
        return T.if_then_else(counts, value, identity(op, working))

    @T.prim_func
    def reduce_tails(
        x: T.Tensor(tiling.shape, form.dtype), y: T.Tensor((tiling.lanes,), form.result_dtype)
    ) -> None:
        with tiling.grid() as block:
            staged = tiling.staging()
            tile = tiling.registers(TILE, working)
            part = tiling.registers((lanes,), working)
            total = tiling.registers((lanes,), working)
            T.fill(total, identity(op, working))
            for step in T.serial(tiling.steps):
                load(tiling, x, staged, block, step)
                for i, j in tiling.each(*TILE):
                    tile[i, j] = masked(T.cast(staged[i, j], working), tiling.counts(step, i, j))
                if form.mode == "accumulate":
                    reduce_tile(tile, total, dim=form.axis, clear=False)
                else:
                    T.fill(part, SPOILER[op])  # Shows a reduction that does not clear.
                    reduce_tile(tile, part, dim=form.axis, clear=True)
                    for lane in tiling.each(lanes):
                        total[lane] = combine(op, total[lane], part[lane])
            for lane in tiling.each(lanes):
                if block * lanes + lane < stored:
                    y[block * lanes + lane] = T.cast(total[lane], form.result_dtype)

    return tiling.compile(reduce_tails)
