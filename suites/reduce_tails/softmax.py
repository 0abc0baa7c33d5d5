"""Online softmax along one axis: one walk keeps a running max and sum, a second one divides."""

from typing import Any

import tilelang.language as T

from kernelgate.suites.reduce_tails.grid import TILE, Form
from kernelgate.suites.reduce_tails.operations import SPOILER, identity
from kernelgate.suites.reduce_tails.tiling import Tiling, load
from kernelgate.testing import Target

FP32 = "float32"


def softmax(form: Form, target: Target, mutant: str | None = None) -> Any:
    tiling = Tiling.of(form, target, mutant)
    lanes, axis = tiling.block_lanes, form.axis

    @T.prim_func
    def online_softmax(
        x: T.Tensor(tiling.shape, form.dtype),
        y: T.Tensor(tiling.shape, form.dtype),
        # Softmax is the same whatever is subtracted, so a wrong max shows only here.
        maxima: T.Tensor((tiling.lanes,), FP32),
    ) -> None:
        with tiling.grid() as block:
            staged = tiling.staging()
            tile = tiling.registers(TILE, FP32)
            peak = tiling.registers((lanes,), FP32)
            before = tiling.registers((lanes,), FP32)
            part = tiling.registers((lanes,), FP32)
            total = tiling.registers((lanes,), FP32)
            T.fill(peak, identity("max", FP32))
            T.fill(total, 0)
            for step in T.serial(tiling.steps):
                load(tiling, x, staged, block, step)
                for i, j in tiling.each(*TILE):
                    tile[i, j] = T.if_then_else(
                        tiling.counts(step, i, j), T.cast(staged[i, j], FP32), identity("max", FP32)
                    )
                T.copy(peak, before)
                if form.mode == "accumulate":
                    T.reduce_max(tile, peak, dim=axis, clear=False)
                else:
                    T.fill(peak, SPOILER["max"])
                    T.reduce_max(tile, peak, dim=axis, clear=True)
                    for lane in tiling.each(lanes):
                        peak[lane] = T.max(peak[lane], before[lane])
                if mutant != "missing_rescale":
                    for lane in tiling.each(lanes):
                        total[lane] *= T.exp(before[lane] - peak[lane])
                for i, j in tiling.each(*TILE):
                    tile[i, j] = T.exp(tile[i, j] - peak[tiling.lane(i, j)])
                if form.mode == "accumulate":
                    T.reduce_sum(tile, total, dim=axis, clear=False)
                else:
                    T.fill(part, SPOILER["sum"])
                    T.reduce_sum(tile, part, dim=axis, clear=True)
                    for lane in tiling.each(lanes):
                        total[lane] += part[lane]
            for step in T.serial(tiling.steps):
                load(tiling, x, staged, block, step)
                for i, j in tiling.each(*TILE):
                    tile[i, j] = T.exp(T.cast(staged[i, j], FP32) - peak[tiling.lane(i, j)])
                for i, j in tiling.each(*TILE):
                    row, col = tiling.at(block, step, i, j)
                    if tiling.inside(row, col):
                        y[row, col] = T.cast(tile[i, j] / total[tiling.lane(i, j)], form.dtype)
            for lane in tiling.each(lanes):
                if block * lanes + lane < tiling.lanes:
                    maxima[block * lanes + lane] = peak[lane]

    return tiling.compile(online_softmax)
