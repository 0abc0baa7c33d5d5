"""Draws expressions. Each node is evaluated as it is made, and an undefined one is drawn again."""

from dataclasses import replace

from kernelgate.fuzz.arithmetic import (
    COMPARISONS,
    DIVISIONS,
    PROMOTING,
    SHIFTS,
    TERNARY,
    UNARY,
    Undefined,
)
from kernelgate.fuzz.dialect import Dialect
from kernelgate.fuzz.draws import Draws
from kernelgate.fuzz.dtypes import BOOL, FLOAT8, FLOATS, INDEX, NUMBERS, SIGNED, UNSIGNED, bits
from kernelgate.fuzz.interpret import Machine
from kernelgate.fuzz.program import COL, ROW, Buffer, Node, Number, const

#: No loop counter exceeds this.
MOST_COUNT = 6
_MOST_INDEX = 20_000
PARAMETERS = tuple(Node("param", INDEX, name=f"n{n}", value=n) for n in (0, 2, 3, 5, 16))


def binary(op: str, left: Node, right: Node | int) -> Node:
    right = const(right, left.dtype) if isinstance(right, int) else right
    return Node(op, BOOL if op in COMPARISONS else left.dtype, (left, right))


def cast(node: Node, dtype: str) -> Node:
    return node if node.dtype == dtype else Node("cast", dtype, (node,))


def _promotes(source: str, dtype: str) -> bool:
    """Whether every language gives `dtype` to an operator on the two types."""
    if source in FLOATS or dtype in FLOATS:
        return dtype in FLOATS[2:] and bits(source) < bits(dtype) + (source not in FLOATS)
    return bits(source) < bits(dtype) and (source in UNSIGNED or dtype in SIGNED)


class Expressions:
    def __init__(self, draws: Draws, dialect: Dialect, machine: Machine, types: list[str]) -> None:
        self.draws, self.dialect, self.machine, self.types = draws, dialect, machine, types
        #: Every variable and counter drawn so far, of which `visible` gives those in scope.
        self.named: list[Node] = []
        self._buffers = 0
        self._quotient = "floordiv" if "floordiv" in dialect.operators else "truncdiv"

    def visible(self, axes: int) -> list[Node]:
        """The variables and counters that vary along no other axes."""
        known = self.machine.variables
        return [each for each in self.named if each.name in known and not each.axes & ~axes]

    def buffer(
        self, prefix: str, dtype: str, *shape: int, pool: tuple[Number, ...] | None = None
    ) -> str:
        self._buffers += 1
        name, draws = f"{prefix}{self._buffers}", self.draws
        padding = draws.pick((0, 0, 0, 0, 1, 8, 16)) if shape[1:] and shape[0] > 1 else 0
        new = Buffer(name, dtype, shape, pool or draws.pool(dtype), draws.below(999), padding)
        program = self.machine.program
        self.machine.program = replace(program, buffers=(*program.buffers, new))
        return name

    def value(self, dtype: str, axes: int, depth: int) -> Node:
        for _ in range(3 if depth else 0):
            node = self._operation(dtype, axes, depth - 1)
            try:
                self.machine.evaluate(node)
            except Undefined:
                continue
            return node
        variables = [each for each in self.visible(axes) if each.dtype == dtype]
        if variables and self.draws.chance(0.7):
            return self.draws.pick(variables)
        if self.draws.chance(0.2):
            return const(self.draws.literal(dtype), dtype)
        if dtype == INDEX and self.draws.chance(0.5):
            return self.index(axes, 2)[0]
        return self.load(dtype, axes)

    def load(self, dtype: str, axes: int) -> Node:
        index, most = self.index(axes, self.draws.pick((0, 1, 2)))
        if self.draws.chance(0.6):
            index, most = self.spread(index, most, axes)
        if most > 1 and self.draws.chance(0.3):
            name = self.buffer("x", dtype, most - self.draws.below(most // 2))
            return Node("load", dtype, (index, const(self.draws.literal(dtype), dtype)), name)
        return Node("load", dtype, (index,), self.buffer("x", dtype, most + 1))

    def spread(self, index: Node, most: int, axes: int) -> tuple[Node, int]:
        """Adds the element's own place, so that neighbours tend to make a vector."""
        rows, cols = self.machine.program.extent(axes)
        if axes & ROW and not index.axes & ROW:
            pitch, row = cols + self.draws.pick((0, 0, 1, 4)) * (cols > 1), Node("row", INDEX)
            index = binary("add", index, binary("mul", row, pitch) if pitch > 1 else row)
            most += (rows - 1) * pitch
        if axes & COL:
            index, most = binary("add", index, Node("col", INDEX)), most + cols - 1
        return index, most

    def condition(self, axes: int, depth: int = 1) -> Node:
        draws = self.draws
        if depth and draws.chance(0.25):
            left, right = self.condition(axes, 0), self.condition(axes, 0)
            return binary(draws.pick(("and", "or")), left, right)
        if draws.chance(0.1):
            return Node("not", BOOL, (self.condition(axes, depth),))
        if draws.chance(0.5):
            index, most = self.index(axes, 2)
            return binary(draws.pick(COMPARISONS), index, draws.below(most + 1))
        dtype = draws.pick(self.types)
        left = self.value(dtype, axes, depth)
        if dtype in FLOATS and draws.chance(0.3):
            index, most = self.index(axes, 1)
            form = f"{draws.pick(COMPARISONS)} {draws.pick(('nan', 'nan', 'inf', '-inf'))}"
            args = (binary("gt", index, most // 2), left, self.value(dtype, axes, 0))
            test = Node("unordered", BOOL, args, form=form)
            return Node("not", BOOL, (test,)) if draws.chance(0.3) else test
        return self._paired(draws.pick(COMPARISONS), left, axes, 0)

    def bounded(self, axes: int, most: int) -> Node:
        """An index from 0 to `most`."""
        index, reach = self.index(axes, self.draws.pick((0, 1, 2)))
        return index if reach <= most else binary("mod", index, most + 1)

    def index(self, axes: int, depth: int) -> tuple[Node, int]:
        """An int32 that is not negative, and a bound on it."""
        if not depth:
            return self._index_leaf(axes)
        draws, (a, most) = self.draws, self.index(axes, depth - 1)
        size, kind = draws.pick((2, 2, 3, 4, 4, 6, 8, 16, 32)), draws.below(10)
        if kind == 0 and most * size < _MOST_INDEX:
            return binary("mul", a, size), most * size
        if kind == 1:
            return binary(self._quotient, a, size), most // size
        if kind == 2:
            return binary("mod", a, size), min(most, size - 1)
        if kind == 3:
            return binary("sub", const(most), a), most
        if kind == 4:
            return binary("xor", a, size - 1), (1 << max(most, size).bit_length()) - 1
        b, other = self.index(axes, depth - 1)
        if kind == 5:
            shift = binary("and", binary(self._quotient, b, draws.pick((1, 8, 32))), 1)
            return binary("mod", a, binary("shl", const(size), shift)), min(most, 2 * size - 1)
        if kind == 6:
            return binary(draws.pick(("min", "max")), a, b), max(most, other)
        return binary("add", a, b), most + other

    def _index_leaf(self, axes: int) -> tuple[Node, int]:
        draws, program = self.draws, self.machine.program
        parameter, literal = draws.pick(PARAMETERS), draws.below(5)
        leaves = [(Node("block", INDEX), program.blocks - 1), (const(literal), literal)]
        leaves += [(parameter, int(parameter.value))]
        leaves += [(Node("row", INDEX), program.rows - 1)] * 4 * bool(axes & ROW)
        leaves += [(Node("col", INDEX), program.cols - 1)] * 4 * bool(axes & COL)
        for each in self.visible(axes):
            if each.op == "counter":
                leaves += [(each, MOST_COUNT)] * 4
            elif each.dtype == INDEX:
                leaves += [(binary("and", each, 3), 3)] * 2
        return draws.pick(leaves)

    def _operand(self, dtype: str, axes: int, depth: int) -> Node:
        if self.draws.chance(0.35):
            return const(self.draws.literal(dtype), dtype)
        return self.value(dtype, axes, self.draws.below(depth + 1))

    def _paired(self, op: str, left: Node, axes: int, depth: int) -> Node:
        """The other operand may be a bare literal or of a narrower type, and on either side."""
        draws, dtype = self.draws, left.dtype
        right = self._operand(dtype, axes, depth)
        narrower = [each for each in (*self.types * 4, *NUMBERS) if _promotes(each, dtype)]
        if right.op == "const" and abs(right.value) < 32 and right.value * 4 % 1 == 0:
            right = replace(right, form=draws.pick(("", "bare")))
        elif op in PROMOTING and narrower and draws.chance(0.2):
            right = replace(cast(self.value(draws.pick(narrower), axes, 0), dtype), form="implicit")
        return binary(op, *draws.shuffled((left, right)))

    def _divisor(self, dtype: str, axes: int, depth: int) -> Node:
        draws, signed = self.draws, dtype not in UNSIGNED and self.draws.chance(0.25)
        if draws.chance(0.6):
            size = draws.pick((0.5, 1, 2, 4, 8) if dtype in FLOATS else (1, 2, 3, 4, 7, 8, 100))
            return replace(const(-size if signed else size, dtype), form=draws.pick(("", "bare")))
        if dtype in FLOATS:
            divisor = cast(binary("shl", const(1), self.bounded(axes, 3)), dtype)
        else:
            divisor = binary("add", binary("and", self._operand(dtype, axes, depth), 7), 1)
        return Node("neg", dtype, (divisor,)) if signed else divisor

    def _operation(self, dtype: str, axes: int, depth: int) -> Node:
        draws = self.draws
        operators = [op for op, types in self.dialect.operators.items() if dtype in types]
        op = draws.pick([*operators, "add", "sub", "mul", "cast", "cast", "cast", "where", "test"])
        if op == "cast":
            return cast(self.value(draws.pick(self.types), axes, depth), dtype)
        if op == "test":
            return cast(cast(self.condition(axes, 0), INDEX), dtype)
        if op == "bitcast":
            floats = [each for each in FLOATS if bits(each) == bits(dtype)]
            source = f"int{bits(dtype)}" if dtype in FLOATS else draws.pick(floats)
            return Node(op, dtype, (self.value(source, axes, depth),))
        left = self.value(dtype, axes, depth)
        if op == "float8":
            return cast(cast(left, draws.pick(FLOAT8)), dtype)
        if op in UNARY:
            return Node(op, dtype, (binary("mul", left, left) if op == "sqrt" else left,))
        if op == "power":
            return Node(op, dtype, (left, replace(const(draws.below(4)), form="bare")))
        if op in (*DIVISIONS, "div", "fmod"):
            return binary(op, left, self._divisor(dtype, axes, depth))
        if op not in ("where", *SHIFTS, *TERNARY):
            return self._paired(op, left, axes, depth)
        right = self._operand(dtype, axes, depth)
        if op == "where":
            return Node(op, dtype, (self.condition(axes, 0), left, right))
        if op in TERNARY:
            last = self._operand(dtype, axes, 0)
            last = binary("max", right, last) if op == "clamp" else last
            return Node(op, dtype, (left, right, last))
        distance = replace(const(draws.below(bits(dtype)), dtype), form=draws.pick(("", "bare")))
        return binary(op, left, distance if draws.chance(0.6) else binary("and", right, 7))
