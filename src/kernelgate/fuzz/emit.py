"""The part of writing a program as source that all languages share, since all embed in Python."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar

from kernelgate.fuzz.arithmetic import PROMOTING
from kernelgate.fuzz.dialect import Dialect
from kernelgate.fuzz.dtypes import BOOL, INDEX
from kernelgate.fuzz.program import Node, Program, const

#: The signs of the operators, for a language that has no template for them.
INFIX = {
    **{"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "mod": "%"},
    **{"shl": "<<", "shr": ">>", "lt": "<", "le": "<=", "gt": ">", "ge": ">="},
    **{"eq": "==", "ne": "!=", "div": "/", "fmod": "%"},
    **{"floordiv": "//", "floormod": "%", "truncdiv": "//", "truncmod": "%"},
}
#: A literal of these types means the same with or without its type, beside a typed operand.
_PLAIN_LITERALS = ("int32", "float32")


def number(literal: Node) -> str:
    return repr(literal.value) if math.isfinite(literal.value) else f'float("{literal.value}")'


def factor(start: Node) -> int:
    """A number of which this start of a tile is a multiple. It is 0 if the start is."""
    literal = start.args[1] if start.op == "mul" else start
    return int(literal.value) if literal.op == "const" else 1


def uncast(node: Node) -> Node:
    """The operand of a cast that is left to the language, and any other node itself."""
    return node.args[0] if node.form == "implicit" else node


class Emitter(ABC):
    """A subclass has a method `emit_OP` for each statement of its dialect.

    In the source, `b` is the block, and `i` and `j` are the row and the column.
    """

    dialect: ClassVar[Dialect]
    #: The module that holds the language's public names, and its name in the source.
    surface: ClassVar[tuple[str, str]]
    #: By operator, a format string of its operands, of `dtype`, and of the operands' `values`.
    templates: ClassVar[dict[str, str]]
    #: The texts by which the compiler clearly says that it does not take a program.
    refusals: ClassVar[dict[str, str]] = {}

    def __init__(self, program: Program) -> None:
        self.program, self.parameters = program, program.distinct("param")
        self.lines: list[str] = []
        #: The lines of the helper functions, which go before the kernel.
        self.helpers: list[str] = []
        self._indent = self._temporaries = 0

    @classmethod
    def fits(cls, program: Program) -> bool:
        """Whether the program is within the limits of the language and the hardware."""
        return True

    @abstractmethod
    def kernel(self) -> str:
        """The imports and the kernel."""

    @abstractmethod
    def launcher(self, arch: str) -> str:
        """Code that compiles the kernel, and defines `launch`, which takes the buffers."""

    @abstractmethod
    def type_name(self, dtype: str) -> str: ...

    @abstractmethod
    def load(self, node: Node) -> str: ...

    def source(self, arch: str) -> str:
        return f"{self.kernel()}\n{self.launcher(arch)}\n"

    @property
    def names(self) -> list[str]:
        """The kernel's parameters."""
        return [each.name for each in self.program.buffers] + [p.name for p in self.parameters]

    @property
    def scalars(self) -> str:
        """The launch's arguments after the buffers."""
        return "".join(f", {each.value}" for each in self.parameters)

    def literal(self, node: Node) -> str:
        return f"{self.type_name(node.dtype)}({number(node)})"

    def variable(self, node: Node) -> str:
        return node.name

    def text(self, node: Node) -> str:
        if node.op == "const":
            return self.literal(node)
        if node.op in ("var", "counter", "param"):
            return self.variable(node)
        if node.op == "load":
            return self.load(node)
        if not node.args:
            return {"block": "b", "row": "i", "col": "j"}[node.op]
        return self.operation(node, self.text, self.templates)

    def operation(self, node: Node, text: Callable[[Node], str], templates: dict[str, str]) -> str:
        if node.op == "unordered":
            (comparison, special), (condition, left, right) = node.form.split(), node.args
            literal = const(float(special), left.dtype)
            chosen = Node("where", left.dtype, (condition, literal, left))
            return text(Node(comparison, BOOL, (chosen, right)))
        dtype = self.type_name(node.dtype)
        if template := templates.get(f"{node.op} {node.dtype}", templates.get(node.op)):
            values = [arg.value for arg in node.args]
            return template.format(*map(text, node.args), dtype=dtype, values=values)
        args = []
        for arg, other in (node.args, node.args[::-1]):
            # One operand must keep its type.
            loose = other.op != "const" and other.form != "implicit"
            if loose and arg.op == "const" and (arg.form or arg.dtype in _PLAIN_LITERALS):
                args.append(f"({arg.value})" if arg.value < 0 else repr(arg.value))
            else:
                args.append(text(uncast(arg) if loose and node.op in PROMOTING else arg))
        result = f"({args[0]} {INFIX[node.op]} {args[1]})"
        bare = any(arg.form == "bare" for arg in node.args) or node.op in ("div", "fmod")
        if bare and node.dtype not in (BOOL, *_PLAIN_LITERALS):  # The result may be wider.
            return templates["cast"].format(result, dtype=dtype)
        return result

    def fetched(self, node: Node, old: str, other: str) -> str:
        """The value of a `fetch`, in which the text `old` has an effect and so must occur once."""
        if node.form in ("and", "or"):
            return f"(({old} > 0) {node.form} ({other} > 0))"
        if template := self.templates.get(node.form):
            return template.format(old, other, dtype=self.type_name(INDEX))
        return f"({old} {INFIX[node.form]} {other})"

    def plain(self, node: Node) -> str:
        """An index or a bound, in which a literal needs no type."""
        return repr(node.value) if node.op == "const" else self.text(node)

    def temporary(self, prefix: str) -> str:
        self._temporaries += 1
        return f"{prefix}{self._temporaries}"

    def write(self, line: str) -> None:
        self.lines.append("    " * self._indent + line)

    @contextmanager
    def under(self, *headers: str) -> Iterator[None]:
        """Indent what is written meanwhile under each header that is not empty."""
        indent = self._indent
        for header in filter(None, headers):
            self.write(f"{header}:")
            self._indent += 1
        count = len(self.lines)
        yield
        if len(self.lines) == count and self._indent > indent:
            self.write("pass")
        self._indent = indent

    @contextmanager
    def helper(self, decorator: str, header: str) -> Iterator[None]:
        """Write into a new helper function meanwhile."""
        outer, self.lines, self._indent = (self.lines, self._indent), [decorator], 0
        with self.under(header):
            yield
        self.helpers += [*self.lines, ""]
        self.lines, self._indent = outer

    def free_names(self, node: Node) -> list[str]:
        """The buffers, variables and counters that a helper with this body must be given."""
        own = {each.target.name for each in node.find("for", "while") if each.target}
        return list(dict.fromkeys(n.name for n in node.walk() if n.name and n.name not in own))

    def emit(self, node: Node) -> None:
        getattr(self, f"emit_{node.op}")(*filter(None, [node, node.target]))

    def emit_body(self, node: Node) -> None:
        for statement in node.args:
            self.emit(statement)

    def emit_if(self, node: Node) -> None:
        condition, then, otherwise = node.args
        with self.under(f"if {self.text(condition)}"):
            self.emit(then)
        if otherwise.args:
            with self.under("else"):
                self.emit(otherwise)

    def emit_leave(self, node: Node) -> None:
        with self.under(f"if {self.text(node.args[0])}"):
            self.write(node.form)

    def emit_while(self, node: Node, counter: Node) -> None:
        self.write(f"{counter.name} = {self.literal(Node('const', counter.dtype))}")
        with self.under(f"while {counter.name} < {self.text(node.args[0])}"):
            self.emit(node.args[1])
            self.write(f"{counter.name} += 1")
