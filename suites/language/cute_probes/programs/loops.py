"""`for` and `while`: which trips are made, in which order, and what is carried between them."""

import cutlass
import cutlass.cute as cute
from cutlass import Boolean, Float32, Int32, Int64, const_expr


@cute.jit
def ascending(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(b):
        out[0] = out[0] * 3 + i + 1
    for i in range(a, b):
        out[1] = out[1] * 3 + i + 5
    for i in range(a, b, 3):
        out[2] = out[2] * 3 + i + 5


@cute.jit
def descending(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """https://github.com/NVIDIA/cutlass/issues/2326"""
    for i in range(a, b, -1):
        out[0] = out[0] * 3 + i + 5
    for i in cutlass.range(a, b, -3):
        out[1] = out[1] * 3 + i + 5
    for i in range(7, -2, -2):
        out[2] = out[2] * 3 + i + a
    for _ in range(a, b, -2):
        out[3] += 1


@cute.jit
def dynamic_step(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    total = Int32(0)
    for i in range(a, b, c):
        total = total * 3 + i + 5
    out[0] = total
    for i in cutlass.range(4, -3, c, unroll=2):
        out[1] = out[1] * 3 + i + 5


@cute.jit
def nested_descending(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    total = Int32(0)
    for i in range(a, b, c):
        for j in range(i, -2, -2):
            total = total * 3 + i * 16 + j
        for j in range(b, i, -c):
            total = total * 5 + j
        total += i
    out[0] = total


@cute.jit
def unrolled(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for cell, factor in enumerate((1, 2, 3, 4, 8)):
        total = Int32(0)
        for i in cutlass.range(a, b, unroll=factor):
            total = total * 3 + i + 5
        out[cell] = total


@cute.jit
def fully_unrolled(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for cell, (start, stop, step) in enumerate(((0, 0, 1), (0, 1, 1), (1, 8, 3), (5, -2, -2))):
        total = a
        for i in cutlass.range(start, stop, step, unroll_full=True):
            total = total * 3 + i * b
        out[cell] = total
        for i in cutlass.range_constexpr(start, stop, step):
            out[4 + cell] = out[4 + cell] * 3 + i * b + 1


@cute.jit
def wide_bounds(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    base = Int64(2**33)
    for i in range(base + a, base + b):
        out[0] = out[0] * 3 + Int32(i - base) + Int32(i >> 32)
    for i in range(a, Int64(b)):
        out[1] = out[1] * 3 + Int32(i) + 5


@cute.jit
def descending_from_a_large_start(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """The sum of the two bounds does not fit in 32 bits."""
    for i in range(2**30 + 8 + a, 2**30 + 8 + b, -1):
        out[0] = out[0] * 3 + (i - 2**30)


@cute.jit
def bounds_are_read_once(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[1] = b
    for _ in range(out[1]):
        out[1] -= 1
        out[0] += 1
    for i in range(a, b, c):
        a, b, c = a + 1, b - 1, c + 1
        out[2] = out[2] * 3 + i
    out[3], out[4], out[5] = a, b, c


@cute.jit
def rotated_values(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    x, y, z, previous = a, c, Int32(7), Int32(-1)
    for i in range(b):
        x, y, z = y, z, x
        out[4] = out[4] * 3 + previous
        previous = i
    out[0], out[1], out[2], out[3] = x, y, z, previous


@cute.jit
def values_of_each_type(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    wide, real, flag, literal, half = Int64(a), Float32(c), Boolean(False), 1, 0.5
    for i in range(b):
        wide = wide * 33 + i
        real = real * 2.0 + 0.5
        flag = not flag
        literal = literal + 2
        half = half * 2.0
    out[0], out[1], out[2] = Int32(wide >> 24), Int32(real * 2.0), Int32(flag)
    out[3], out[4] = literal, Int32(half * 2.0)


@cute.jit
def aliased_values(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    x = y = kept = a
    for i in range(b):
        x += i
        y -= c
    out[0], out[1], out[2], out[3] = x, y, kept, a


@cute.jit
def index_named_before(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """Its neighbours must still be carried: https://github.com/NVIDIA/cutlass/issues/3201"""
    total, i = Int32(0), Int32(-7)
    for i in range(b):
        total += i + 1
    out[0], out[1] = total, i


@cute.jit
def index_outlives_descending_loop(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    i = Int32(-7)
    for i in range(a, b, c):
        out[0] += i
    out[1] = i


@cute.jit
def index_assigned_in_body(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(a, b):
        i = i * 2
        if i > 4:
            i = c
        out[0] = out[0] * 3 + i


@cute.jit
def index_shadowed_by_inner_loop(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(b):
        out[0] = out[0] * 3 + i
        for i in range(a):
            out[1] += i
        out[2] = out[2] * 3 + i


@cute.jit
def static_loop_in_dynamic(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    total = Int32(0)
    for i in range(b):
        for j in cutlass.range_constexpr(3):
            if const_expr(j == 1):
                total += c
            else:
                for k in range(a):
                    total = total * 3 + i + j * k
    out[0] = total


@cute.jit
def counted_while(
    a: Int32, b: Int32, c: Int32, out: cute.Tensor, mutant: str | None = None
) -> None:
    i, total = a, Int32(0)
    if const_expr(mutant == "body_before_test"):
        i = min(a, b - 1)
    while i < b:
        total = total * 3 + i + 5
        i += 2
    out[0], out[1] = total, i


@cute.jit
def while_on_flag(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    going, trips = a != b, Int32(0)
    while going and trips < 6:
        a += c
        trips += 1
        if a == b:
            going = Boolean(False)
    out[0], out[1], out[2] = a, trips, Int32(going)


@cute.jit
def while_on_memory(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[0] = a
    while out[0] < b:
        out[0] += 1
        out[1] += c


@cute.jit
def nested_whiles(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    total, j = Int32(0), Int32(0)
    while a < b:
        while j < a:
            for k in range(c):
                total = total * 3 + j + k
            j += 2
        a += 1
    out[0], out[1], out[2] = total, a, j


@cute.jit
def stage_and_phase(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """A pipeline's counters, which go on from one tile to the next."""
    stage, phase = Int32(0), Int32(1)
    for _ in range(a):
        for _ in cutlass.range(b, unroll=2):
            out[stage] += phase
            stage += 1
            if stage == 3:
                stage, phase = Int32(0), phase ^ 1
    out[3], out[4] = stage, phase


@cute.jit
def carried_vector(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    registers = cute.make_rmem_tensor(3, Int32)
    registers[0], registers[1], registers[2] = a, b, c
    vector = registers.load()
    for i in range(b):
        registers[1] = i
        vector = vector * 3 + registers.load()
    out[0], out[1], out[2] = vector[0], vector[1], vector[2]


@cute.jit
def registers_by_dynamic_index(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    registers = cute.make_rmem_tensor(4, Int32)
    registers.fill(1)
    for i in range(a, b):
        registers[i & 3] = registers[(i + c) & 3] * 3 + i
    for i in cutlass.range(4, unroll_full=True):
        out[i] = registers[i]


@cute.jit
def swapped_buffers(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    front, back = cute.make_rmem_tensor(2, Int32), cute.make_rmem_tensor(2, Int32)
    front.fill(a)
    back.fill(c)
    for i in range(b):
        back[0], back[1] = front[1] + i, front[0] * 2
        front, back = back, front
    out[0], out[1], out[2], out[3] = front[0], front[1], back[0], back[1]


@cute.jit
def registers_made_in_body(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(b):
        registers = cute.make_rmem_tensor(2, Int32)
        registers.fill(c)
        if i > a:
            registers[i & 1] = i
        out[0] = out[0] * 3 + registers[0] - 2 * registers[1]
