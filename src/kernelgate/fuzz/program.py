"""A generated program, in a form that belongs to no language.

Each block of the grid works on a tile of `rows` by `cols`. The *axes* of a value say along which
of the two it varies; a value with neither is the same in the whole block.

| expression | args | |
| --- | --- | --- |
| `const`, `param` | | `value`, as a literal or as the kernel's argument `name` |
| `row`, `col`, `block` | | the element's place |
| `var`, `counter` | | the variable or loop counter `name`, whose axes are `value` |
| `load` | index, [other] | an element of the buffer `name`, or `other` past its end |
| `unordered` | condition, left, right | a comparison whose left side may be NaN or infinite |
| `cast`, `bitcast`, `where`, and the operators of `arithmetic.py` | operands | |

| statement | args | |
| --- | --- | --- |
| `assign` | value | |
| `copy` | row, col | the tile of the buffer `name` from there on, padded with `value` |
| `reduce` | tile | by `form`, along the axis that the target lacks; with `value` 1, onto it |
| `scan` | tile | running sums along the axis `value`, with the `form` forward or reverse |
| `exchange` | source, index | each element takes the one at `index` along the axis `value` |
| `chain` | tile, steps | see `chains.py` |
| `view` | index, zero, steps | a row from a view of the buffer `name`; see `layouts.py` |
| `lanes` | value | across a warp, at the distance `value`; see `lanes.py` |
| `dot` | offset, left, right | adds a product of depth `value`, or is it with the word `clear` |
| `fetch` | amount, other | adds to a thread's cell; gives `form` of the old value and `other` |
| `store` | value, [mask] | to the element's own place in the buffer `name`, if it has one |
| `atomic` | index, value, [mask] | by `form`, once for each element of the axes `value` |
| `if` | condition, body, body | |
| `for` | start, stop, body | with the step `value`; the target is the counter |
| `while` | limit, body | counts from 0, and evaluates the limit before every trip |
| `leave` | condition | `break` or `continue`, as `form` says; only directly in a `for` |
| `call` | body | runs the body in a helper function |

Unless the table gives it a meaning, a `form` only chooses among a language's ways to write a node.
A `bare` literal has no type in the source, and an `implicit` cast is left to the language.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

Number = int | float
#: The axes of a value, as bits.
UNIFORM, ROW, COL, TILE = range(4)
LOOPS = ("for", "while")


@dataclass(frozen=True)
class Node:
    op: str
    #: Empty for a statement, for a `body` of statements, a `step` and a `buffer` operand.
    dtype: str = ""
    args: tuple["Node", ...] = ()
    name: str = ""
    value: Number = 0
    form: str = ""
    #: The variable that a statement writes.
    target: "Node | None" = None

    @property
    def axes(self) -> int:
        if self.op in ("var", "counter"):
            return int(self.value)
        axes = {"row": ROW, "col": COL}.get(self.op, UNIFORM)
        for arg in self.args:
            axes |= arg.axes
        return axes

    def walk(self) -> Iterator["Node"]:
        yield self
        if self.target:
            yield self.target
        for arg in self.args:
            yield from arg.walk()

    def find(self, *ops: str) -> list["Node"]:
        return [node for node in self.walk() if node.op in ops]

    def written(self) -> list["Node"]:
        """The variables that this statement, or one inside it, writes."""
        targets = (node.target for node in self.walk() if node.target)
        return list(dict.fromkeys(each for each in targets if each.op == "var"))


@dataclass(frozen=True)
class Buffer:
    name: str
    dtype: str
    shape: tuple[int, ...]
    #: The initial elements are these values, in an order that `salt` decides.
    pool: tuple[Number, ...]
    salt: int = 0
    #: Unused elements after each row.
    padding: int = 0

    @property
    def strides(self) -> tuple[int, ...]:
        return (self.shape[-1] + self.padding, 1)[-len(self.shape) :]


@dataclass(frozen=True)
class Program:
    blocks: int
    rows: int
    cols: int
    threads: int
    #: Whether each row is a thread, which may then branch by itself.
    per_thread: bool = False
    #: Whether the language defines that unsigned arithmetic wraps.
    wraps: bool = False
    #: The compiler's options, as the language's emitter reads them.
    options: tuple[str, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    body: Node = Node("body")

    def buffer(self, name: str) -> Buffer:
        return next(each for each in self.buffers if each.name == name)

    def extent(self, axes: int) -> tuple[int, int]:
        return self.rows if axes & ROW else 1, self.cols if axes & COL else 1

    def distinct(self, op: str) -> list[Node]:
        return list(dict.fromkeys(self.body.find(op)))

    @property
    def outputs(self) -> list[str]:
        return [node.name for node in self.body.find("store", "atomic", "fetch")]

    def trimmed(self) -> "Program":
        """The program without the buffers that it does not name."""
        names = {node.name for node in self.body.walk()}
        return replace(self, buffers=tuple(each for each in self.buffers if each.name in names))


def const(value: Number, dtype: str = "int32") -> Node:
    return Node("const", dtype, value=float(value) if "float" in dtype else value)


def body(*statements: Node) -> Node:
    return Node("body", args=statements)


def to_json(value: Any) -> Any:
    """A program as plain JSON, without the fields that have their defaults."""
    if isinstance(value, tuple):
        return [to_json(each) for each in value]
    if isinstance(value, Program | Buffer | Node):
        fields = vars(value).items()
        return {k: to_json(v) for k, v in fields if not _is_default(value, k, v)}
    return value


def from_json(data: Any) -> Any:
    if isinstance(data, list):
        return tuple(map(from_json, data))
    if isinstance(data, dict):
        kind: Any = Node if "op" in data else Buffer if "pool" in data else Program
        return kind(**{key: from_json(value) for key, value in data.items()})
    return data


def _is_default(owner: object, field: str, value: object) -> bool:
    """The types count too, since 0.0 equals 0."""
    default = getattr(type(owner), field, ...)
    return type(value) is type(default) and value == default
