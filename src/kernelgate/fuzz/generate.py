"""Draws the program of a seed.

Each statement is interpreted as it is drawn, on the very inputs that the kernel will get, and is
kept only if it is defined. Each program has only a few types and kinds of statement, so that those
meet each other often.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import torch

from kernelgate.fuzz import chains, layouts
from kernelgate.fuzz.arithmetic import Undefined, require
from kernelgate.fuzz.dialect import Dialect
from kernelgate.fuzz.draws import Draws
from kernelgate.fuzz.dtypes import FLOAT8, FLOATS, INDEX, NUMBERS, UNSIGNED, bits
from kernelgate.fuzz.expressions import MOST_COUNT, PARAMETERS, Expressions, binary, cast
from kernelgate.fuzz.interpret import Machine
from kernelgate.fuzz.program import COL, ROW, TILE, UNIFORM, Node, Program, body, const

Allowed = Callable[[Program], bool]

_COMPOUND = ("if", "for", "while", "call")
_TRIES, _MOST_DEPTH, _MOST_VARIABLES = 4, 2, 7
#: Literals that float32 must round, some of them to a subnormal.
_INEXACT = (0.1, -1e-3, 16777217.0, 3.4e38, 1.1754944e-38, 5e-41, -1e-45, 123456.789)


def generate(seed: int, dialect: Dialect, allowed: Allowed = lambda program: True) -> Program:
    """A statement is drawn again if the program with it is not `allowed`."""
    draws, options = Draws(seed), Draws(seed // dialect.pack + 2**64).pick(dialect.options)
    while not (program := _Statements(draws, dialect, options, allowed).program()).outputs:
        pass  # Nothing is allowed in this geometry.
    return program


class _Statements(Expressions):
    def __init__(
        self, draws: Draws, dialect: Dialect, options: tuple[str, ...], allowed: Allowed
    ) -> None:
        shape = draws.pick(dialect.geometries)
        program = Program(
            *(draws.pick((1, 2, 3)), shape.rows, shape.cols, shape.threads),
            per_thread=shape.per_thread,
            wraps=dialect.wraps,
            options=options,
        )
        types = [draws.pick((*NUMBERS, INDEX, "float32")) for _ in range(draws.pick((1, 2, 3)))]
        super().__init__(draws, dialect, Machine(program), types)
        self._allowed, self._forms, self._depth = allowed, shape.statements, 0
        self._spaces, self._lengths = shape.spaces, shape.lengths
        self._widest = TILE if shape.cols > 1 else ROW
        self._kinds = ["assign", *(kind for kind in self._forms if draws.chance(0.55))]
        # These have the most forms, or are often drawn in vain.
        self._kinds += [each for each in ("reduce", "chain", "view") if each in self._kinds]
        self._kinds += ["dot", "dot", "for"] * ("dot" in self._forms)

    def program(self) -> Program:
        statements: list[Node] = []
        declared = [(dtype, self._widest) for dtype in self.types]
        declared += [(self.types[0], self.draws.pick((ROW, self._widest & COL or ROW)))]
        declared += [(INDEX, UNIFORM)] * self.draws.chance(0.5)
        for dtype, axes in declared:
            self._add(statements, self._declaration, dtype, axes)
        if "dot" in self._forms:
            self._add(statements, self._accumulator)
        self._fill(statements, self.draws.pick(self._lengths))
        for variable in self.visible(TILE):
            self._add(statements, self._result, variable)
        return replace(self.machine.program, body=body(*statements)).trimmed()

    def _add(self, statements: list[Node], draw: Callable[..., Node], *args: object) -> None:
        """Append a statement from `draw` and run it, unless every try fails."""
        for _ in range(_TRIES):
            before, depth = self.machine, self._depth
            try:
                self.machine = before.fork()
                statement = draw(*args)
                program, self.machine = self.machine.program, before.fork()
                if self._allowed(replace(program, body=body(*statements, statement))):
                    self.machine.program = program
                    self.machine.run(statement)
                    return statements.append(statement)
            except Undefined:
                pass
            self.machine, self._depth = before, depth

    def _fill(self, statements: list[Node], count: int) -> Node:
        kinds = [each for each in self._kinds if self._depth < _MOST_DEPTH or each not in _COMPOUND]
        for _ in range(count):
            kind = self.draws.pick(kinds)
            self._add(statements, getattr(self, f"_{kind}"))
        return body(*statements)

    def _nested(self, axes: int, *, loop: bool = False) -> Node:
        """A body, drawn as if every element ran it once. `_add` then runs the real statement."""
        outer, self.machine = self.machine, self.machine.fork()
        self.machine.narrow(torch.ones(1, 1, 1, dtype=torch.bool), axes, loop=loop)
        self._depth += 1
        inner = self._fill([], self.draws.pick((1, 2, 2, 3) if self._depth == 1 else (1, 2)))
        self._depth -= 1
        outer.program, self.machine = self.machine.program, outer
        require(bool(inner.args), "an empty body")
        return inner

    def _form(self, kind: str) -> str:
        return self.draws.pick(self._forms[kind])

    def _new(self, op: str, dtype: str, axes: int) -> Node:
        space = self.draws.pick(self._spaces.get(axes, [""])) if op == "var" else ""
        name = f"{'v' if op == 'var' else 'k'}{len(self.named)}"
        self.named.append(Node(op, dtype, name=name, value=axes, form=space))
        return self.named[-1]

    def _variable(self, fits: Callable[[Node], bool] = lambda variable: True) -> Node:
        found = [each for each in self.visible(TILE) if each.op == "var" and fits(each)]
        require(bool(found), "no such variable")
        return self.draws.pick(found)

    def _target(self, dtype: str, axes: int) -> Node:
        """Only the outermost body declares variables."""
        if not self._depth and len(self.visible(TILE)) < _MOST_VARIABLES and self.draws.chance(0.7):
            return self._new("var", dtype, axes)
        return self._variable(lambda each: (each.dtype, each.axes) == (dtype, axes))

    def _declaration(self, dtype: str, axes: int) -> Node:
        target = self._new("var", dtype, axes)
        if axes == TILE and self.draws.chance(0.5):
            return self._copy(target)
        return Node("assign", args=(self.load(dtype, axes),), target=target)

    def _accumulator(self) -> Node:
        # All products have one form, since a form may decide the accumulator's layout.
        self._product = f"{self._form('dot')} {self.draws.pick(self.dialect.product_words)}".strip()
        self._operands = self.draws.pick(self.dialect.products)
        dtype = "float32" if self._operands in FLOATS + FLOAT8 else INDEX
        self._total = self.named[-1] = replace(self._new("var", dtype, TILE), form="")
        return Node("assign", args=(const(self.draws.below(2), dtype),), target=self._total)

    def _assign(self) -> Node:
        target = self._variable()
        if self.draws.chance(0.3):
            target = self._target(self.draws.pick(self.types), target.axes)
        value = self.value(target.dtype, target.axes, self.draws.pick((0, 1, 2, 2, 3)))
        if target.name in self.machine.variables and self.draws.chance(0.7):
            # Keeps the old value alive, so that earlier statements reach an output.
            ops = ("add", "sub", "max") if target.dtype in FLOATS else ("add", "xor", "xor")
            value = binary(self.draws.pick(ops), target, value)
        return Node("assign", args=(self._left(value),), form=self._form("assign"), target=target)

    def _left(self, value: Node) -> Node:
        """The value, with its last cast sometimes left to the statement that takes it."""
        implicit = value.op == "cast" and self.dialect.converts and self.draws.chance(0.5)
        return replace(value, form="implicit") if implicit else value

    def _span(self, size: int, *, whole: bool) -> tuple[Node, int]:
        """Where a tile of this size starts along one axis, and the extent of its buffer."""
        step = self.draws.pick((size, size, size, 1, 8))
        start, most = self.index(UNIFORM, 0) if self.draws.chance(0.7) else (const(0), 0)
        if most > MOST_COUNT:
            start, most = binary("mod", start, 3), 2
        short = 0 if whole else self.draws.pick((0, 0, 0, 1, 8, size // 2)) % size
        scaled = const(most * step) if start.op == "const" else binary("mul", start, step)
        return scaled, most * step + size - short

    def _copy(self, target: Node | None = None) -> Node:
        target = target or self._target(self.draws.pick(self.types), TILE)
        form, (rows, cols) = self._form("copy"), self.machine.program.extent(TILE)
        top, height = self._span(rows, whole=form.startswith("whole"))
        left, width = self._span(cols, whole=form.startswith("whole"))
        name = self.buffer("x", target.dtype, height, width)
        other = 5 if "padded" in form else 0
        return Node("copy", args=(top, left), name=name, value=other, form=form, target=target)

    def _steps(self, forms: Iterable[str]) -> list[Node]:
        return [Node("step", value=self.draws.below(10**6), form=form) for form in forms]

    def _chain(self) -> Node:
        source, draws = self._variable(lambda each: each.axes == TILE), self.draws
        forms = [self._form("chain") for _ in range(draws.pick(self.dialect.steps))]
        flat = self.machine.program.per_thread
        steps = self._steps(["reshape"] * (flat or draws.chance(0.5)) + forms)
        node = Node("chain", args=(source, *steps), target=self._target(source.dtype, TILE))
        plan = chains.plan(node, self.machine.program)
        require(any(step.kind != "reshape" for step in plan), "a chain that does nothing")
        return node

    def _view(self) -> Node:
        draws, target = self.draws, self._target(self.draws.pick(self.types), TILE)
        steps = self._steps(draws.pick(layouts.STEPS) for _ in range(draws.pick((1, 2, 3, 4))))
        index = binary("add", Node("row", INDEX), self.index(UNIFORM, 0)[0])
        args = (index, draws.pick((const(0), const(0), PARAMETERS[0])), *steps)
        node = Node("view", "", args, "", draws.below(10**6), self._form("view"), target)
        return replace(node, name=self.buffer("x", target.dtype, layouts.plan(node).extent))

    def _lanes(self) -> Node:
        dtype, form = self.draws.pick(self.types), self._form("lanes")
        value, distance = self.value(dtype, ROW, 1), self.draws.below(int(form.split()[1]))
        require(value.axes == ROW, "the same value in all lanes")
        return Node("lanes", "", (value,), "", distance, form, self._target(dtype, ROW))

    def _fetch(self) -> Node:
        program, other = self.machine.program, binary("add", self.bounded(ROW, 6), 1)
        name = self.buffer("y", INDEX, program.blocks * program.rows, pool=tuple(range(-4, 9)))
        args, form = (self.bounded(ROW, 3), other), self._form("fetch")
        return Node("fetch", args=args, name=name, form=form, target=self._target(INDEX, ROW))

    def _reduce(self) -> Node:
        source, reductions = self._variable(lambda each: each.axes == TILE), self.dialect.reductions
        ops = [op for op, types in reductions.items() if source.dtype in types]
        require(bool(ops), "no such reduction")
        target = self._target(source.dtype, ROW if self._form("reduce") == "rows" else COL)
        op = self.draws.pick(ops)
        onto = target.name in self.machine.variables and "abs" not in op and self.draws.chance(0.5)
        return Node("reduce", args=(source,), value=int(onto), form=op, target=target)

    def _scan(self) -> Node:
        source = self._variable(lambda each: each.axes == TILE)
        target, axis = self._target(source.dtype, TILE), self.draws.below(2)
        return Node("scan", args=(source,), value=axis, form=self._form("scan"), target=target)

    def _exchange(self) -> Node:
        source, program = self._variable(lambda each: bool(each.axes & ROW)), self.machine.program
        axis = self.draws.below(2) if source.axes == TILE and not program.per_thread else 0
        size = program.extent(TILE)[axis]
        index = binary("add", Node(("row", "col")[axis], INDEX), self.index(source.axes, 1)[0])
        index = binary("mod", index, size)
        index = binary("sub", const(size - 1), index) if self.draws.chance(0.5) else index
        target, form = self._target(source.dtype, source.axes), self._form("exchange")
        return Node("exchange", args=(source, index), value=axis, form=form, target=target)

    def _dot(self) -> Node:
        program, draws, form = self.machine.program, self.draws, self._product
        dtype, operands = self._operands, []
        chained = [each for each in self.visible(TILE) if (each.dtype, each.axes) == (dtype, TILE)]
        chained = chained if "chained" in form and dtype in ("float16", "bfloat16") else []
        depth = (
            program.cols if chained else draws.pick((32, 64) if bits(dtype) == 8 else (16, 32, 64))
        )
        offset, extent = self._span(depth, whole=form == "whole")
        short = 0 if form == "whole" else draws.pick((0, 0, 3))
        for size in (program.blocks * program.rows - short, program.cols):
            # The tensor cores of most GPUs take 8-bit and 32-bit operands in one order only.
            across = bits(dtype) != 16 or draws.chance(0.5)
            shape = (size, extent) if across else (extent, size)
            name = self.buffer("x", dtype, *shape, pool=tuple(range(-3, 4)))
            operands.append(Node("buffer", name=name, form="across" if across else "down"))
        args = (offset, draws.pick(chained) if chained else operands[0], operands[1])
        return Node("dot", args=args, value=depth, form=form, target=self._total)

    def _output(self, value: Node, axes: int, *mask: Node) -> Node:
        program, draws = self.machine.program, self.draws
        shape = [program.blocks * program.rows - draws.pick((0, 0, 1, 5)) % program.rows]
        shape += [program.cols - draws.pick((0, 0, 0, 1, 8)) % program.cols] * (axes == TILE)
        name = self.buffer("y", value.dtype, *shape, pool=(77,))
        return Node("store", args=(value, *mask), name=name, form=self._form("store"))

    def _result(self, variable: Node) -> Node:
        dtype = self.draws.pick(self.types) if self.draws.chance(0.15) else variable.dtype
        return self._output(self._left(cast(variable, dtype)), variable.axes | ROW)

    def _store(self) -> Node:
        axes = self.draws.pick((ROW, self._widest, self._widest))
        if self.draws.chance(0.15):
            return self._output(const(self.draws.pick(_INEXACT), "float32"), axes)
        value = self._left(self.value(self.draws.pick(self.types), axes, 2))
        return self._output(value, axes, *[self.condition(axes)] * self.draws.chance(0.6))

    def _atomic(self) -> Node:
        draws, op = self.draws, self.draws.pick(list(self.dialect.atomics))
        dtype, axes = draws.pick(self.dialect.atomics[op]), draws.pick((ROW, self._widest))
        index, most = self.index(axes, draws.pick((0, 1)))
        if draws.chance(0.4):
            index, most = self.spread(index, most, axes)
        value = cast(self.value(draws.pick((dtype, *self.types)), axes, 1), dtype)
        value = self._left(value) if dtype in FLOATS else value
        mask = [self.condition(axes, 0)] * draws.chance(0.3)
        pool = (0, 1, 2) if dtype in UNSIGNED else (-1, 0, 1)
        name = self.buffer("y", dtype, most + 1, pool=pool)
        return Node("atomic", args=(index, value, *mask), name=name, value=axes, form=op)

    def _control_axes(self) -> int:
        return ROW if self.machine.program.per_thread and self.draws.chance(0.5) else UNIFORM

    def _if(self) -> Node:
        condition = self.condition(self._control_axes())
        then = self._nested(condition.axes)
        otherwise = self._nested(condition.axes) if self.draws.chance(0.4) else body()
        return Node("if", args=(condition, then, otherwise), form=self._form("if"))

    def _for(self) -> Node:
        draws, form, axes = self.draws, self._form("for"), self._control_axes()
        # A `static` form has constant bounds, and a `unit` form counts up by one.
        static, step = (
            "static" in form,
            1 if "unit" in form else draws.pick((1, 1, 1, 2, 3, -1, -2)),
        )
        start = const(draws.pick((0, 0, 0, 1, 2)))
        stop = const(draws.pick((0, 1, 2, 3, 3, 4) if static else (1, 2, 3, 4, 5, MOST_COUNT)))
        if not static:
            start = self.bounded(axes, 3) if draws.chance(0.25) else start
            stop = self.bounded(axes, MOST_COUNT) if draws.chance(0.6) else stop
        bounds = (start, stop) if step > 0 else (stop, start)
        counter = self._counter(bounds[0], start.axes | stop.axes)
        inner = list(self._nested(counter.axes, loop=True).args)
        if form in ("break", "continue"):
            leave = Node("leave", args=(self.condition(counter.axes),), form=form)
            inner.insert(draws.below(len(inner) + (form == "break")), leave)
            form = ""
        return Node("for", args=(*bounds, body(*inner)), value=step, form=form, target=counter)

    def _while(self) -> Node:
        limit = binary("add", self.bounded(self._control_axes(), 3), self.draws.pick((0, 1, 2)))
        counter = self._counter(const(0), limit.axes)
        return Node("while", args=(limit, self._nested(counter.axes, loop=True)), target=counter)

    def _counter(self, start: Node, axes: int) -> Node:
        counter = self._new("counter", INDEX, axes)
        self.machine.variables[counter.name] = self.machine.evaluate(start)
        return counter

    def _call(self) -> Node:
        return Node("call", args=(self._nested(UNIFORM),), form=self._form("call"))
