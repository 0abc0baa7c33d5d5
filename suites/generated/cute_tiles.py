"""Writes CuTe's tiled copies through shared memory, and the matrix products of warps."""

import math
from collections.abc import Iterator

from kernelgate.fuzz.dtypes import bits
from kernelgate.fuzz.emit import Emitter, factor
from kernelgate.fuzz.program import TILE, Buffer, Node, Program


def stage_layout(program: Program, buffer: Buffer) -> str:
    """The shared tile of a copy. Where it can, it has a swizzle that keeps 16 bytes together."""
    rows, cols = program.extent(TILE)
    layout = f"cute.make_layout({(rows, cols)}, stride=({cols}, 1))"
    # A row may not hold both bits of the swizzle, since it could not be copied as a vector then.
    if rows * cols & rows * cols - 1 or cols * bits(buffer.dtype) > 256:
        return layout
    lowest = (128 // bits(buffer.dtype)).bit_length() - 1
    return f"cute.make_composed_layout(cute.make_swizzle(1, {lowest}, 1), 0, {layout})"


def copy_lines(emitter: Emitter, node: Node, corner: str, target: str) -> Iterator[str]:
    """Each copy of a thread is as wide as the alignment of the rows allows."""
    program, name, stage = emitter.program, emitter.temporary("t"), f"s_{node.name}"
    buffer, (rows, cols) = program.buffer(node.name), program.extent(TILE)
    dtype, width = emitter.type_name(buffer.dtype), bits(buffer.dtype)
    run = math.gcd(128 // width, cols, buffer.strides[0], factor(node.args[1]))
    across = math.gcd(cols // run, rows)
    asynchronous = "async" in node.form and run * width >= 32
    op = "cute.nvgpu.cpasync.CopyG2SOp()" if asynchronous else "cute.nvgpu.CopyUniversalOp()"
    copy = f"cute.make_copy_atom({op}, {dtype}, num_bits_per_copy={run * width})"
    threads = f"cute.make_ordered_layout({(rows // across, across)}, (1, 0))"
    start = f"cute.domain_offset({corner}, {node.name}).iterator.align({run * width // 8})"
    layout = f"cute.make_layout({(rows, cols)}, stride={buffer.strides})"
    yield f"{name} = cute.make_tiled_copy_tv({copy}, {threads}, cute.make_layout((1, {run})))"
    yield f"{name}_g = {name}.get_slice(i).partition_S(cute.make_tensor({start}, {layout}))"
    yield f"cute.copy({name}, {name}_g, {name}.get_slice(i).partition_D({stage}))"
    if asynchronous:
        yield "cute.arch.cp_async_commit_group(); cute.arch.cp_async_wait_group(0)"
    yield "cute.arch.sync_threads()"
    yield f"cute.autovec_copy({stage}[i, None], {target})"
    yield "cute.arch.sync_threads()"


def product_lines(emitter: Emitter, node: Node, target: str) -> Iterator[str]:
    """The sums go through shared memory, since each thread keeps a row of the total."""
    program, name, stage = emitter.program, emitter.temporary("t"), f"s_{target}"
    (offset, left, right), (rows, cols) = node.args, program.extent(TILE)
    dtype = emitter.type_name(program.buffer(right.name).dtype)
    op = f"cute.nvgpu.warp.MmaF16BF16Op({dtype}, cutlass.Float32, (16, 8, 16))"
    yield f"{name} = cute.make_tiled_mma({op}, cute.make_layout(({rows // 32}, 1, 1)))"
    for side, arg, top, size in (("A", left, f"b * {rows}", rows), ("B", right, "0", cols)):
        strides = program.buffer(arg.name).strides[:: 1 if arg.form == "across" else -1]
        start = (
            f"{arg.name}.iterator + ({top} * {strides[0]} + {emitter.plain(offset)} * {strides[1]})"
        )
        tile = (
            f"cute.make_tensor({start}, cute.make_layout({(size, node.value)}, stride={strides}))"
        )
        yield f"{name}_g = {name}.get_slice(i).partition_{side}({tile})"
        yield f"{name}_{side} = cute.make_rmem_tensor({name}_g.shape, {dtype})"
        yield f"cute.basic_copy({name}_g, {name}_{side})"
    yield f"{name}_s = {name}.get_slice(i).partition_C({stage})"
    yield f"{name}_C = cute.make_rmem_tensor({name}_s.shape, cutlass.Float32)"
    yield f"cute.autovec_copy({target}, {stage}[i, None]); cute.arch.sync_threads()"
    yield f"cute.autovec_copy({name}_s, {name}_C)"
    yield f"cute.gemm({name}, {name}_C, {name}_A, {name}_B, {name}_C)"
    yield f"cute.autovec_copy({name}_C, {name}_s); cute.arch.sync_threads()"
    yield f"cute.autovec_copy({stage}[i, None], {target}); cute.arch.sync_threads()"
