"""Counts the visits of the variable-length scheduler in flash-attn-4 4.0.0b24.

The loop is bounded, so that a lost first-tile flag shows as a count. In the attention kernel
itself it would be a deadlock.
"""

import functools
import importlib
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import cutlass.cute as cute
import pytest
from cutlass import Int32

from kernelgate.fixtures.tile_grids import TILE
from kernelgate.suites.schedulers.counting import count
from kernelgate.suites.schedulers.launching import Kernel, array, compile_kernel
from kernelgate.testing import companion, phase

MOST_VISITS = 8


def count_visits(opt_in: bool) -> Kernel:
    """Takes visits, starts, the grid's shape and the total length."""
    module = _tile_scheduler()
    scheduler = module.SingleTileVarlenScheduler
    # b24 builds its own class by name, so the attribute goes on that class, for this build only.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduler, "_dsl_thread_self_in_staged_cf", opt_in, raising=False)
        counter = _CountVisits(scheduler, module.TileSchedulerArguments)
        return compile_kernel(counter, arrays=2, integers=4)


@functools.cache
def _tile_scheduler() -> ModuleType:
    """b24's module and the two that it imports, without disturbing the installed release."""
    companion("flash-attn-4")  # For quack.
    folder = companion("flash-attn-4-b24") / "flash_attn"
    if not folder.is_dir():
        pytest.skip("only an env built by kernelgate has flash-attn-4 b24 on the side")
    installed = _take_modules()
    try:
        for name, path in (("flash_attn", folder), ("flash_attn.cute", folder / "cute")):
            sys.modules[name] = ModuleType(name)  # Its __init__ would import every kernel.
            sys.modules[name].__path__ = [str(path)]
        with phase("import"):
            return importlib.import_module("flash_attn.cute.tile_scheduler")
    finally:
        _take_modules()
        sys.modules.update(installed)


def _take_modules() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == "flash_attn"]
    return {name: sys.modules.pop(name) for name in names}


@dataclass(frozen=True)
class _CountVisits:
    scheduler: Any
    arguments: Any

    @cute.jit
    def __call__(
        self,
        visits: cute.Pointer,
        starts: cute.Pointer,
        batches: Int32,
        heads: Int32,
        query_blocks: Int32,
        rows: Int32,
    ) -> None:
        arguments = self.arguments(
            num_block=query_blocks,
            num_head=heads,
            num_batch=batches,
            num_splits=Int32(1),
            seqlen_k=rows,
            headdim=Int32(64),
            headdim_v=Int32(64),
            total_q=rows,
            tile_shape_mn=(TILE, TILE),
            mCuSeqlensQ=array(starts, batches + 1),
        )
        params = self.scheduler.to_underlying_arguments(arguments)
        kernel = self.kernel(visits, params, (batches, heads, query_blocks))
        kernel.launch(grid=self.scheduler.get_grid_shape(params), block=(32, 1, 1))

    @cute.kernel
    def kernel(self, visits: cute.Pointer, params: Any, shape: tuple[Int32, ...]) -> None:
        scheduler = self.scheduler.create(params)
        work = scheduler.initial_work_tile_info()
        number = Int32(0)
        while work.is_valid_tile and number < MOST_VISITS:
            query_block, head, batch, _ = work.tile_idx
            if cute.arch.lane_idx() == 0:
                count(visits, shape, batch, head, query_block, number)
            number += 1
            work = scheduler.advance_to_next_work()
