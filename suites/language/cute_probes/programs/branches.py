"""`if`, conditional expressions and Boolean operators: which arm runs, and what the join holds."""

import cutlass
import cutlass.cute as cute
from cutlass import Boolean, Float32, Int32, const_expr


@cute.jit
def chain_of_elifs(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    x, y, z = Int32(1), Int32(2), Int32(3)
    if a < 0:
        x = b
    elif a == b:
        y = c
    elif c > 0:
        x, z = y, x
    else:
        z = a
    out[0], out[1], out[2] = x, y, z


@cute.jit
def nested_joins(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    x, y = a, b
    if a > 0:
        if b > 0:
            x, y = y, x
        x += 10
    else:
        y += 20
        if c > 0:
            pass
        else:
            x = y
    out[0], out[1] = x, y


@cute.jit
def static_and_dynamic_arms(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for mode in cutlass.range_constexpr(3):
        x = Int32(0)
        if const_expr(mode == 0):
            x = a
        elif a < b:
            x = b
        elif const_expr(mode == 1):
            x = c
        else:
            x = Int32(99)
        out[mode] = x


@cute.jit
def name_bound_in_other_static_arm(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """https://github.com/sgl-project/sglang/pull/34372"""
    for mode in cutlass.range_constexpr(1):
        if const_expr(mode == 1):
            local = a + 1
            out[0] = local
        elif a < b:
            local = b + 1
            out[0] = local


@cute.jit
def literals_joined(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    number, real, flag = 1, 0.5, False
    if a < b:
        number, real, flag = -2, 1.5, True
    out[0], out[1], out[2] = number, Int32(real * 2.0), Int32(flag)


@cute.jit
def conditional_expressions(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[0] = a if a > b else b
    out[1] = -1 if a < 0 else (1 if a > 0 else 0)
    out[2], out[3] = (a, b) if c > 0 else (b, a)
    out[4] = (a if b > 0 else c) if (b if c > 0 else a) > 1 else Int32(7)


@cute.jit
def conditional_expression_in_elif(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    if a < 0:
        out[0] = 1
    elif (a if c > 0 else b) > 2:
        out[0] = 2
    else:
        out[0] = 3


@cute.jit
def conditional_expression_in_while(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    trips = Int32(0)
    while (a if c > 0 else a + 2) < b and trips < 20:
        a += 1
        trips += 1
    out[0] = trips


@cute.jit
def conditional_expression_in_bounds(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    for i in range(a if c > 0 else -a, max(b, 2)):
        out[0] = out[0] * 3 + i


@cute.jit
def conditional_expression_in_lambda(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """https://github.com/NVIDIA/cutlass/issues/3061"""
    out[0], out[1] = map(lambda a: a * 2 if c > 0 else b - a, (a + 1, b))  # noqa: C417
    out[2], out[3] = [a * 2 if c > 0 else b - a for a in (a + 1, b)]
    out[4] = a


@cute.jit
def chained_comparisons(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """https://github.com/NVIDIA/cutlass/issues/2595"""
    out[0], out[1] = Int32(a < b < c), Int32(0 <= a < b <= 5)
    out[2], out[3] = Int32(a == b != c), Int32(1 < 5 < 3)
    if 5 > a >= c > -2:
        out[4] = 1
    out[5], out[6] = Int32(a in (b, c, 5)), Int32(a not in (1, 2))


@cute.jit
def boolean_operators(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    p, q, r = a > 0, b > 1, c > 0
    out[0], out[1] = Int32((p and q) or r), Int32(p and (q or not r))
    out[2], out[3] = Int32(not (p or q or r)), Int32(p != q)
    out[4], out[5] = Int32(True and p), Int32(p or False)
    out[6], out[7] = Int32(any([p, q, r])), Int32(all([p, q, r]))


@cute.jit
def truth_of_numbers(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[0], out[1], out[2] = a and b, a or b, Int32(not a)
    out[3], out[4] = Int32(Boolean(a)), Int32(Boolean(Float32(a) * 0.25))
    if a:
        out[5] = 1
    out[6] = 1 if b & 2 else 2


@cute.jit
def number_as_while_condition(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    left = max(b, 0)
    while left:
        left -= 1
        out[0] += 1


@cute.jit
def builtin_extremes(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    out[0], out[1], out[2] = max(a, b, c), min(a, b, c), max([a, 2, c])
    out[3], out[4], out[5] = min(3, max(a, -1)), abs(a - b), sum([a, b, c])


@cute.jit
def registers_written_in_arms(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    registers = cute.make_rmem_tensor(4, Int32)
    registers.fill(1)
    before = registers.load()
    if a < b:
        registers[1] = a
    elif c > 0:
        registers.store(registers.load() + b)
    else:
        registers.fill(c)
    after = registers.load()
    for i in cutlass.range_constexpr(4):
        out[i], out[4 + i] = after[i], before[i]


@cute.jit
def vector_read_in_arm_then_outside(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    registers = cute.make_rmem_tensor(2, Int32)
    registers[0], registers[1] = a, b
    vector = registers.load()
    if c > 0:
        out[0] = vector[0]
    out[1] = vector[b & 1]


@cute.jit
def vector_read_in_both_choices(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    registers = cute.make_rmem_tensor(2, Int32)
    registers[0], registers[1] = a, b
    vector = registers.load()
    out[0] = vector[0] if c > 0 else vector[1]


@cute.jit
def vector_read_before_choice(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    registers = cute.make_rmem_tensor(2, Int32)
    registers[0], registers[1] = a, b
    vector = registers.load()
    first, second = vector[0], vector[1]
    out[0] = first if c > 0 else second


@cute.jit
def flag_stored_in_arm_then_outside(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    flags, flag = cute.make_rmem_tensor(2, Boolean), a < b
    flags[0] = False
    if c > 0:
        flags[0] = flag
    flags[1] = flag
    out[0], out[1] = Int32(flags[0]), Int32(flags[1])


@cute.jit
def tensor_chosen_by_branch(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    first, second = cute.make_rmem_tensor(1, Int32), cute.make_rmem_tensor(1, Int32)
    first[0], second[0] = a, b
    chosen = first
    if c > 0:
        chosen = second
    chosen[0] += 100
    out[0], out[1] = first[0], second[0]


@cute.jit
def names_of_inner_scopes(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    """A comprehension's variable and a function's argument are not the outer ones."""
    x = a

    def doubled(x: Int32) -> Int32:
        x = x * 2
        return x

    if b > 0:
        out[0] = sum([x * c for x in (b, c)]) + doubled(b)
    out[1] = x


@cute.jit
def other_forms_of_assignment(a: Int32, b: Int32, c: Int32, out: cute.Tensor) -> None:
    x, y, z, rest = a, a, a, [a, a]
    if c > 0:
        x: Int32 = b  # type: ignore[no-redef]
        y, *rest = c, b, c
        out[5] = (z := b + c) * 2
    out[0], out[1], out[2], out[3], out[4] = x, y, z, rest[0], rest[1]
