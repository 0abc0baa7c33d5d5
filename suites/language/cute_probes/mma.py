"""One tile of `C = A @ B.T` by warp MMAs and by warpgroup MMAs."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import cutlass
import cutlass.cute as cute
import cutlass.utils
from cutlass import Constexpr, Int32, const_expr
from cutlass.cute.nvgpu import warp, warpgroup
from cutlass.utils import hopper_helpers
from torch import Tensor

from kernelgate.suites.language.cute_probes.launching import TYPES, Kernel, array, compile_kernel
from kernelgate.suites.language.cute_probes.values import dtype_of, name_of
from kernelgate.testing import Gpu, assert_exact

#: The product is accumulated this often, in a loop whose length the compiler does not know.
REPEATS = 2

# It moved out of `warpgroup` in 4.5.
_Major = getattr(cute.nvgpu, "OperandMajorMode", None) or warpgroup.OperandMajorMode


@dataclass(frozen=True)
class WarpMma:
    accumulator: str
    #: For A and for B, which index is contiguous in shared memory: `k`, or `m` and `n`.
    majors: str
    #: Of one instruction.
    k: int
    #: Along M and along N.
    warps: tuple[int, int]
    #: `matrix` for `ldmatrix` and `stmatrix` on swizzled tiles, or `plain`.
    access: str

    @property
    def threads(self) -> int:
        return 32 * self.warps[0] * self.warps[1]


@dataclass(frozen=True)
class GroupMma:
    accumulator: str
    #: As for `WarpMma`. An `r` for A is registers.
    majors: str
    #: `INTER` for none, `SW32`, `SW64` or `SW128`.
    swizzle: str
    groups: int

    @property
    def threads(self) -> int:
        return 128 * self.groups


def check_product(
    gpu: Gpu, a: Tensor, b: Tensor, mma: WarpMma | GroupMma, mutant: str | None = None
) -> None:
    shape = len(a), len(b), a.shape[1]
    kernel = gpu.build(_build, name_of(a), name_of(b), shape, mma, mutant)
    c = gpu.output(len(a), len(b), dtype=dtype_of(mma.accumulator))
    gpu.launch(kernel, gpu.input(a), gpu.input(b), c, REPEATS)
    assert_exact(c, REPEATS * a.double() @ b.double().T, "C")


def _build(a: str, b: str, shape: Any, mma: WarpMma | GroupMma, mutant: str | None) -> Kernel:
    body = partial(_by_warps, mutant=mutant) if isinstance(mma, WarpMma) else _by_groups
    kinds = (a, b, mma.accumulator)
    constants = {"types": [TYPES[k] for k in kinds], "shape": shape, "mma": mma}
    return compile_kernel(body, *kinds, int, threads=mma.threads, **constants)


@cute.jit
def _copy_by_all(source: cute.Tensor, target: cute.Tensor) -> None:
    first, step = cute.arch.thread_idx()[0], cute.arch.block_dim()[0]
    for i in cutlass.range(first, cute.size(source), step, unroll=1):
        target[i] = source[i]


def _warp_tile(memory: Any, dtype: Any, shape: Any, major: str, access: str) -> cute.Tensor:
    layout = cute.make_ordered_layout(shape, (1, 0) if major == "k" else (0, 1))
    if access == "matrix":
        layout = cute.make_composed_layout(cute.make_swizzle(3, 3, 3), 0, layout)
    return memory.allocate_tensor(dtype, layout, 128)


def _warp_operand(tiled: Any, name: str, memory: Any, given: Any, major: str, access: str) -> Any:
    """Operand `A` or `B`, through shared memory into registers."""
    me, dtype = cute.arch.thread_idx()[0], given.element_type
    shared = _warp_tile(memory, dtype, given.shape, major, access)
    _copy_by_all(given, shared)
    cute.arch.sync_threads()
    part = getattr(tiled.get_slice(me), f"partition_{name}")(shared)
    fragment = getattr(tiled, f"make_fragment_{name}")(part)
    if access == "plain":
        cute.autovec_copy(part, fragment)
        return fragment
    atom = cute.make_copy_atom(warp.LdMatrix8x8x16bOp(major != "k", 4), dtype)
    copy = getattr(cute, f"make_tiled_copy_{name}")(atom, tiled)
    cute.copy(copy, copy.get_slice(me).partition_S(shared), copy.get_slice(me).retile(fragment))
    return fragment


@cute.jit
def _by_warps(
    a: cute.Pointer,
    b: cute.Pointer,
    c: cute.Pointer,
    repeats: Int32,
    types: Constexpr,
    shape: Constexpr,
    mma: Constexpr,
    mutant: Constexpr,
) -> None:
    (m, n, k), me, memory = shape, cute.arch.thread_idx()[0], cutlass.utils.SmemAllocator()
    tiled = cute.make_tiled_mma(
        warp.MmaF16BF16Op(types[0], types[2], (16, 8, mma.k)),
        (*mma.warps, 1),
        permutation_mnk=(16 * mma.warps[0], 16 * mma.warps[1], 16),
    )
    left = _warp_operand(tiled, "A", memory, array(a, m, k), mma.majors[0], mma.access)
    right = _warp_operand(tiled, "B", memory, array(b, n, k), mma.majors[1], mma.access)
    total = cute.make_rmem_tensor(tiled.partition_shape_C((m, n)), types[2])
    total.fill(0.0)
    steps = k // mma.k - (1 if const_expr(mutant == "last_step_left_out") else 0)
    for _ in range(repeats):
        for step in cutlass.range_constexpr(steps):
            cute.gemm(tiled, total, left[None, None, step], right[None, None, step], total)
    if const_expr(mutant == "result_in_bfloat16"):
        total.store(total.load().to(cutlass.BFloat16).to(types[2]))
    if const_expr(mma.access == "matrix" and types[2].width == 16):
        shared = _warp_tile(memory, types[2], (m, n), mma.majors[0], mma.access)
        atom = cute.make_copy_atom(warp.StMatrix8x8x16bOp(mma.majors[0] != "k", 4), types[2])
        copy = cute.make_tiled_copy_C(atom, tiled)
        cute.copy(copy, copy.get_slice(me).retile(total), copy.get_slice(me).partition_D(shared))
        cute.arch.sync_threads()
        _copy_by_all(shared, array(c, m, n))
    else:
        cute.autovec_copy(total, tiled.get_slice(me).partition_C(array(c, m, n)))


def _group_operand(tiled: Any, name: str, memory: Any, given: Any, major: str, swizzle: str) -> Any:
    mine, dtype = tiled.get_slice(cute.arch.thread_idx()[0]), given.element_type
    if major == "r":
        fragment = tiled.make_fragment_A(tiled.partition_shape_A(given.shape))
        cute.autovec_copy(mine.partition_A(given), fragment)
        return fragment
    kind = getattr(warpgroup.SmemLayoutAtomKind, f"{'K' if major == 'k' else 'MN'}_{swizzle}")
    atom = warpgroup.make_smem_layout_atom(kind, dtype)
    layout = cute.tile_to_shape(atom, given.shape, (0, 1) if major == "k" else (1, 0))
    shared = memory.allocate_tensor(dtype, layout.outer, 1024, swizzle=layout.inner)
    _copy_by_all(given, shared)
    # A descriptor is the same for a whole warpgroup.
    leader = tiled.get_slice(cute.arch.make_warp_uniform(cute.arch.warp_idx() // 4) * 128)
    return getattr(tiled, f"make_fragment_{name}")(getattr(leader, f"partition_{name}")(shared))


@cute.jit
def _by_groups(
    a: cute.Pointer,
    b: cute.Pointer,
    c: cute.Pointer,
    repeats: Int32,
    types: Constexpr,
    shape: Constexpr,
    mma: Constexpr,
) -> None:
    (m, n, k), memory = shape, cutlass.utils.SmemAllocator()
    majors = [_Major.MN if major in "mn" else _Major.K for major in mma.majors]
    source = warpgroup.OperandSource.RMEM if mma.majors[0] == "r" else warpgroup.OperandSource.SMEM
    tiled = hopper_helpers.make_trivial_tiled_mma(
        *types[:2], *majors, types[2], (mma.groups, 1, 1), (64, n), source
    )
    left = _group_operand(tiled, "A", memory, array(a, m, k), mma.majors[0], mma.swizzle)
    right = _group_operand(tiled, "B", memory, array(b, n, k), mma.majors[1], mma.swizzle)
    cute.arch.fence_view_async_shared()
    cute.arch.sync_threads()
    # The first step must overwrite this, and the loop must carry the switch to accumulating.
    total = cute.make_rmem_tensor(tiled.partition_shape_C((m, n)), types[2])
    total.fill(7)
    tiled.set(warpgroup.Field.ACCUMULATE, False)
    for _ in range(repeats):
        warpgroup.fence()
        for step in cutlass.range_constexpr(cute.size(right, mode=[2])):
            cute.gemm(tiled, total, left[None, None, step], right[None, None, step], total)
            tiled.set(warpgroup.Field.ACCUMULATE, True)
        warpgroup.commit_group()
        warpgroup.wait_group(0)
    mine = tiled.get_slice(cute.arch.thread_idx()[0])
    mine.partition_C(array(c, m, n)).store(total.load())
