"""Computes a program's exact answer, and refuses a program that has none.

All blocks and elements run at once, under a mask. Code that an element skips must be defined for it
too, so a compiler may fold it or run it early. No program can have a race: inputs are only read,
an element stores once to a place of its own, and a buffer's atomics are of one commutative kind.
"""

import copy
import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from kernelgate.fuzz import arithmetic, chains, lanes, layouts
from kernelgate.fuzz.arithmetic import Undefined, require, require_any_order
from kernelgate.fuzz.dtypes import BOOL, FLOAT8, FORMATS
from kernelgate.fuzz.folds import reduced, scanned
from kernelgate.fuzz.program import COL, ROW, TILE, Buffer, Node, Number, Program

#: Element `i` of a buffer is `pool[(i + salt) ** 3 % PRIME % len(pool)]`.
PRIME = 8219
_MOST_TRIPS = 12
#: Tensor cores align their terms with fewer bits than a float32 sum would keep.
_PRODUCT_SPARE_BITS, _FLOAT8_SPARE_BITS = 4, 12
_COLLECTIVE = ("reduce", "scan", "exchange", "dot", "lanes")


def answers(program: Program) -> dict[str, Tensor]:
    """The final value of each output, by its name. Raises `Undefined`."""
    machine = Machine(program)
    machine.run(program.body)
    buffers = map(program.buffer, program.outputs)
    return {each.name: _typed(machine.memory[each.name], each.dtype) for each in buffers}


def initial(buffer: Buffer) -> Tensor:
    """The buffer before the launch, with its type and its strides."""
    values = _typed(_contents(buffer), buffer.dtype)
    return torch.empty_strided(buffer.shape, buffer.strides, dtype=values.dtype).copy_(values)


def _typed(values: Tensor, dtype: str) -> Tensor:
    return values.view(torch.uint64) if dtype == "uint64" else values.to(getattr(torch, dtype))


def _numbers(values: tuple[Number, ...], dtype: str) -> Tensor:
    if dtype in FORMATS:
        return torch.tensor(values, dtype=torch.float64)
    return torch.tensor([(value + 2**63) % 2**64 - 2**63 for value in values])


@functools.lru_cache(256)
def _contents(buffer: Buffer) -> Tensor:
    places = (torch.arange(math.prod(buffer.shape)) + buffer.salt) ** 3 % PRIME % len(buffer.pool)
    return _numbers(buffer.pool, buffer.dtype)[places].view(buffer.shape)


class Machine:
    """The state of a run. Each value has three dimensions: blocks, rows and columns."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.variables: dict[str, Tensor] = {}
        #: The outputs that have been written. No tensor is ever changed in place.
        self.memory: dict[str, Tensor] = {}
        #: The elements that run the current statement. None outside any branch or loop.
        self.active: Tensor | None = None
        self.divergent = self.in_loop = False
        self._places = {
            "block": torch.arange(program.blocks).view(-1, 1, 1),
            "row": torch.arange(program.rows).view(1, -1, 1),
            "col": torch.arange(program.cols).view(1, 1, -1),
        }

    def fork(self) -> "Machine":
        other = copy.copy(self)
        other.variables, other.memory = dict(self.variables), dict(self.memory)
        return other

    def evaluate(self, node: Node) -> Tensor:
        if node.op in self._places:
            return self._places[node.op]
        if node.op in ("var", "counter"):
            require(node.name in self.variables, "a variable with no value")
            return self.variables[node.name]
        if node.op in ("const", "param"):
            value = _numbers((node.value,), node.dtype).view(1, 1, 1)
            return arithmetic.exact(value, node.dtype) if node.dtype in FORMATS else value
        args, source = [self.evaluate(arg) for arg in node.args], node.args[0].dtype
        if node.op == "load":
            return self._load(self.program.buffer(node.name), *args)
        if node.op == "where":
            return torch.where(args[0], args[1], args[2])
        if node.op == "unordered":
            comparison, special = node.form.split()
            left = torch.where(args[0], float(special), args[1])
            return arithmetic.apply(comparison, node.args[1].dtype, left, args[2])
        if node.op in ("cast", "bitcast"):
            convert = arithmetic.cast if node.op == "cast" else arithmetic.bitcast
            return convert(args[0], source, node.dtype)
        return arithmetic.apply(node.op, source, *args, wraps=self.program.wraps)

    def run(self, node: Node) -> None:
        collective = node.op in _COLLECTIVE or (node.op == "copy" and "shared" in node.form)
        require(not (self.divergent and collective), "a collective under a branch")
        if node.op in ("body", "call"):
            require(node.op == "body" or self._declares(node), "a variable with no value")
            for statement in node.args:
                self.run(statement)
        elif node.target and node.target.op == "var":
            self._set(node.target, getattr(self, f"_{node.op}")(node, node.target))
        else:
            getattr(self, f"_{node.op}")(node)

    def _declares(self, node: Node) -> bool:
        return all(each.name in self.variables for each in node.written())

    def _full(self, value: Tensor, axes: int) -> Tensor:
        return value.expand(self.program.blocks, *self.program.extent(axes))

    def _set(self, variable: Node, value: Tensor) -> None:
        require(not self.divergent or bool(variable.axes & ROW), "a uniform value that diverges")
        if self.active is not None:
            value = torch.where(self.active, value, self.evaluate(variable))
        self.variables[variable.name] = self._full(value, variable.axes)

    def _load(self, buffer: Buffer, index: Tensor, other: Tensor | None = None) -> Tensor:
        inside = index < buffer.shape[0]
        require((index >= 0) & (inside | (other is not None)), "a load out of bounds")
        values = _contents(buffer)[index * inside]
        return values if other is None else torch.where(inside, values, other)

    def _window(
        self, name: str, top: Tensor, left: Tensor, height: int, width: int, other: Number = 0
    ) -> Tensor:
        """A tile that starts inside the buffer, with `other` past the buffer's edges."""
        values = _contents(self.program.buffer(name))
        rows, cols = values.shape
        require((top >= 0) & (top < rows) & (left >= 0) & (left < cols), "a tile out of bounds")
        i, j = top + torch.arange(height).view(-1, 1), left + torch.arange(width)
        inside = values[i.clamp(max=rows - 1), j.clamp(max=cols - 1)]
        return torch.where((i < rows) & (j < cols), inside, other)

    def _assign(self, node: Node, target: Node) -> Tensor:
        return self.evaluate(node.args[0])

    def _copy(self, node: Node, target: Node) -> Tensor:
        (top, left), (rows, cols) = map(self.evaluate, node.args), self.program.extent(TILE)
        if node.form.startswith("whole"):  # Such a form has no guards.
            height, width = self.program.buffer(node.name).shape
            require((top + rows <= height) & (left + cols <= width), "a tile out of bounds")
        return self._window(node.name, top, left, rows, cols, node.value)

    def _reduce(self, node: Node, target: Node) -> Tensor:
        terms, dim = self.evaluate(node.args[0]), 2 if target.axes == ROW else 1
        if node.value:
            terms = torch.cat([terms, self.evaluate(target)], dim)
        return reduced(node.form, target.dtype, terms, dim)

    def _scan(self, node: Node, target: Node) -> Tensor:
        terms, dim = self.evaluate(node.args[0]), int(node.value) + 1
        return scanned("sum", target.dtype, terms, dim, reverse=node.form == "reverse")

    def _chain(self, node: Node, target: Node) -> Tensor:
        return chains.result(node, self.program, self.evaluate(node.args[0]))

    def _view(self, node: Node, target: Node) -> Tensor:
        index, zero = map(self.evaluate, node.args[:2])
        require((index >= 0) & (index < 2**30) & (zero == 0), "a view out of bounds")
        offsets = layouts.plan(node).offsets(index, self.program.cols)
        return self._load(self.program.buffer(node.name), offsets)

    def _lanes(self, node: Node, target: Node) -> Tensor:
        values = self._full(self.evaluate(node.args[0]), ROW)
        return lanes.result(node.form, target.dtype, values, int(node.value))

    def _fetch(self, node: Node, target: Node) -> Tensor:
        (amount, other), buffer = map(self.evaluate, node.args), self.program.buffer(node.name)
        mask, cells = self._mask((), ROW), self.memory.get(node.name, _contents(buffer)).clone()
        own = cells[: mask.numel()].view(mask.shape)
        old = own.clone()
        own.copy_(arithmetic.apply("add", buffer.dtype, old, amount * mask))
        self.memory[node.name] = cells
        if node.form in ("and", "or"):
            return arithmetic.apply(node.form, BOOL, old > 0, other > 0).long()
        return arithmetic.apply(node.form, buffer.dtype, old, other)

    def _leave(self, node: Node) -> None:
        raise Undefined("no loop to leave")

    def _exchange(self, node: Node, target: Node) -> Tensor:
        (source, index), dim = map(self.evaluate, node.args), int(node.value) + 1
        require((index >= 0) & (index < source.shape[dim]), "an exchange out of bounds")
        return source.gather(dim, self._full(index, target.axes))

    def _dot(self, node: Node, target: Node) -> Tensor:
        offset, (rows, cols) = self.evaluate(node.args[0]), self.program.extent(TILE)

        def operand(arg: Node, start: Tensor, size: int) -> Tensor:
            """With the depth as its last axis. The form `across` lies that way in memory."""
            if arg.op == "var":
                require(node.value == cols, "operands that do not fit")
                return self.evaluate(arg).double()
            depth = self.program.buffer(arg.name).shape[arg.form == "across"]
            require(node.form != "whole" or offset + node.value <= depth, "a tile out of bounds")
            if arg.form == "across":
                return self._window(arg.name, start, offset, size, int(node.value)).double()
            return self._window(arg.name, offset, start, int(node.value), size).double().mT

        left = operand(node.args[1], self._places["block"] * rows, rows)
        right, total = operand(node.args[2], offset * 0, cols).mT, self.evaluate(target)
        total = total * ("clear" not in node.form)
        # The right operand is integers, so the left one and the total decide the grid of all terms.
        require(right.frac() == 0, "a sum that depends on its order")
        magnitude = left.abs() @ right.abs() + total.double().abs()
        terms = torch.cat([left.flatten(), total.flatten().double()])
        narrow = self.program.buffer(node.args[2].name).dtype in FLOAT8
        spare = _FLOAT8_SPARE_BITS if narrow else _PRODUCT_SPARE_BITS
        require_any_order(terms, magnitude, target.dtype, spare)
        return total + (left @ right).to(total.dtype)

    def _mask(self, conditions: tuple[Node, ...], axes: int) -> Tensor:
        mask = torch.ones((), dtype=torch.bool) if self.active is None else self.active
        for condition in conditions:
            mask = mask & self.evaluate(condition)
        return self._full(mask, axes)

    def _store(self, node: Node) -> None:
        # A language may give an element to another thread in a later trip.
        require(not self.in_loop and node.name not in self.memory, "a second store")
        buffer, source = self.program.buffer(node.name), node.args[0]
        axes, (rows, *_) = TILE if len(buffer.shape) == 2 else ROW, buffer.shape
        require((self.program.blocks - 1) * self.program.rows < rows, "a tile out of bounds")
        if source.op == "const" and source.dtype == "float32":
            # Only here may a literal be inexact or subnormal, since nothing computes with it.
            value = torch.tensor(source.value, dtype=torch.float32).double()
        else:
            value = self.evaluate(source)
        result = _contents(buffer).clone().view(rows, -1)
        value, mask = (
            each.flatten(0, 1)[:rows, : result.shape[1]]
            for each in (self._full(value, axes), self._mask(node.args[1:], axes))
        )
        window = result[: value.shape[0], : value.shape[1]]
        window.copy_(torch.where(mask, value, window))
        self.memory[node.name] = result.view(buffer.shape)

    def _atomic(self, node: Node) -> None:
        buffer, axes = self.program.buffer(node.name), int(node.value)
        index, value = (self._full(self.evaluate(arg), axes) for arg in node.args[:2])
        require((index >= 0) & (index < buffer.shape[0]), "an atomic out of bounds")
        mask, cells = self._mask(node.args[2:], axes), self.memory.get(node.name, _contents(buffer))
        index, value = index[mask], value[mask]
        if node.form == "add":
            key = f"magnitude of {node.name}"
            before = self.memory.get(key, cells.double().abs())
            self.memory[key] = before.index_add(0, index, value.double().abs())
            require(buffer.dtype not in FORMATS or value.frac() == 0, "a sum that may round")
            require_any_order(value, self.memory[key], buffer.dtype)
            self.memory[node.name] = cells.index_add(0, index, value)
        elif node.form in ("and", "or", "xor"):
            places, flip = torch.arange(64), -(node.form == "and")
            ones, more = (((each ^ flip)[:, None] >> places & 1) for each in (cells, value))
            counts = ones.index_add(0, index, more)
            ones = counts & 1 if node.form == "xor" else counts.clamp(max=1)
            self.memory[node.name] = (ones << places).sum(1) ^ flip
        else:
            cells, value = (arithmetic.ordered(each, buffer.dtype) for each in (cells, value))
            cells = cells.scatter_reduce(0, index, value, f"a{node.form}")
            self.memory[node.name] = arithmetic.ordered(cells, buffer.dtype)

    def narrow(self, mask: Tensor, axes: int, *, loop: bool) -> None:
        """Enter a body that only the elements of `mask` run, which varies along `axes`."""
        require(not axes & (COL if self.program.per_thread else TILE), "a branch on a tile")
        self.active = mask if self.active is None else self.active & mask
        self.divergent, self.in_loop = self.divergent or bool(axes), self.in_loop or loop

    def _if(self, node: Node) -> None:
        condition, outer = self.evaluate(node.args[0]), (self.active, self.divergent)
        for mask, branch in zip((condition, ~condition), node.args[1:], strict=True):
            self.narrow(mask, node.args[0].axes, loop=False)
            self.run(branch)
            self.active, self.divergent = outer

    def _for(self, node: Node) -> None:
        (start, stop), step = map(self.evaluate, node.args[:2]), int(node.value)
        self._loop(node, start, step, lambda k: k < stop if step > 0 else k > stop)

    def _while(self, node: Node) -> None:
        zero = torch.zeros(1, 1, 1, dtype=torch.int64)
        self._loop(node, zero, 1, lambda k: k < self.evaluate(node.args[0]))

    def _loop(self, node: Node, k: Tensor, step: int, goes_on: Callable[[Tensor], Tensor]) -> None:
        """A loop with no trips runs once with no active element, to check its body."""
        assert node.target
        outer = self.active, self.divergent, self.in_loop
        for trip in range(_MOST_TRIPS):
            self.narrow(goes_on(k), node.target.axes, loop=True)
            assert self.active is not None
            if trip and not self.active.any():
                self.active, self.divergent, self.in_loop = outer
                del self.variables[node.target.name]
                return
            self.variables[node.target.name] = k
            self._trip(node.args[-1])
            k = k + step * self.active
        raise Undefined("too many trips")

    def _trip(self, body: Node) -> None:
        assert self.active is not None
        staying = self.active
        for statement in body.args:
            if statement.op != "leave":
                self.run(statement)
                continue
            leaving = self.active & self.evaluate(statement.args[0])
            self.active = self.active & ~leaving
            staying = staying & ~leaving if statement.form == "break" else staying
        self.active = staying
