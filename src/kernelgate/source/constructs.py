"""Describes each call, loop, branch and store of a kernel in the words that triggers use.

docs/formats.md lists the words. Where the source does not tell, a word has `*` for its value.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from kernelgate.records.triggers import Construct
from kernelgate.source.operands import ANY, UNKNOWN_SHAPE, Operands, is_type
from kernelgate.source.program import Code, Imported, Scope
from kernelgate.source.reach import OPERATORS, Context, Outlines, Unit, scope_of

_BUILT_IN = ("abs", "max", "min", "pow", "round")
#: The name of a pass's option or of an attribute that the toolchain reads, given as a string.
_OPTION = re.compile(r"(?:tl\.|tir\.|(?=_dsl))(\w+)", re.ASCII)
_ANY_ARGUMENTS = frozenset({"0:*", "1:*", "2:*", "type:*", "uses:*", *UNKNOWN_SHAPE})
_MEMORY = ("alloc_", "global", ANY)
_Found = Iterator[tuple[str, set[str]]]
#: For a unit, each earlier reading: the contexts that it depended on, and its constructs.
Readings = dict[object, list[tuple[dict[Scope, object], list[Construct]]]]


def constructs(
    outlines: Outlines,
    units: Collection[Unit],
    show: Callable[[Path], str],
    readings: Readings | None = None,
) -> dict[Unit, list[Construct]]:
    """`show` gives the name of a file. Outside kernels, only the toolchain's names count.

    With the `readings` of earlier calls, the many tests that reach one kernel read it once.
    """
    readings = {} if readings is None else readings
    traced = outlines.traced(units)
    operands = Operands(outlines, units, traced)
    passed_around, found = outlines.passed_around(units), dict[Unit, list[Construct]]()
    for unit in units:
        reader = _Reader(outlines, operands, scope_of(unit), unit in traced)
        reader.is_rewritten = unit in passed_around or outlines.is_rewritten(reader.scope)
        file, outer = show(reader.scope.path), traced.get(unit, Context())
        earlier = readings.setdefault((unit, reader.traced, reader.is_rewritten, outer), [])
        for contexts, same in earlier:
            if all(operands.context(scope) == then for scope, then in contexts.items()):
                found[unit] = same
        if unit in found:
            continue
        operands.asked = set()
        found[unit] = [
            Construct(name, frozenset(words | {f"in:{c}" for c in around | outer}), file, line)
            for node, around in outlines.of(unit).nodes
            for name, words in reader.read(node)
            if (line := getattr(node, "lineno", 0))
        ]
        if isinstance(unit, Scope) and unit.name.endswith("_mlir_values__"):
            found[unit].append(
                Construct(unit.name, frozenset(), file, getattr(unit.node, "lineno", 0))
            )
        earlier.append(({scope: operands.context(scope) for scope in operands.asked}, found[unit]))
    return found


class _Reader:
    def __init__(self, outlines: Outlines, operands: Operands, scope: Scope, traced: bool) -> None:
        self.outlines, self.operands, self.scope, self.traced = outlines, operands, scope, traced
        #: In any other function, a branch, a loop and a name's binding are Python's own.
        self.is_rewritten = False
        #: Names that are not used as values: owners of attributes, and those that get an alias.
        self._passed_over: set[ast.AST] = set()

    def read(self, node: ast.AST) -> _Found:
        match node:
            case (
                ast.Call(func=ast.Attribute(value=inner))
                | ast.Attribute(value=inner)
                | ast.Assign(targets=[ast.Name()], value=inner)
            ):
                self._passed_over.add(inner)
        match node:
            case ast.Import():
                yield "import", {f"0:{each.name}" for each in node.names}
            case ast.ImportFrom():
                yield "import", {f"0:{self.scope.origin(node)}.{each.name}" for each in node.names}
            case ast.Call(func=ast.Attribute(attr="import_module"), args=[ast.Constant(), *_]):
                yield "import", self._about("0", self.operands.kinds, node.args[0])
            case ast.Call():
                yield from ((name, self._call(node)) for name in self._callees(node))
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
                for name in self.outlines.names(node, self.scope):
                    if is_type(name) or name.isupper():
                        yield name, set()
                    elif node not in self._passed_over:  # It may be called anywhere, with anything.
                        yield name, {*_ANY_ARGUMENTS, "in:*", "*=*"}
            case ast.Dict(keys=keys, values=values):  # It may hold the options of a call.
                for key, value in zip(keys, values, strict=True):
                    if getattr(key, "value", None) == "execution_backend":
                        yield "dict", self._keyword("execution_backend", value)
            case ast.Constant(value=str(text)) if option := _OPTION.fullmatch(text):
                yield option[1], set()
            case ast.Name(name, ast.Store()) | ast.Attribute(_, name, ast.Store()):
                yield from [(name, set())] if _OPTION.fullmatch(name) else ()
        if self.traced:
            yield from self._syntax(node)

    def _callees(self, call: ast.Call) -> list[str]:
        if (names := self.outlines.names(call.func, self.scope)) or not self.traced:
            return names
        for value in self.outlines.program.values(call.func, self.scope):
            if isinstance(value, Imported):
                if value.package == "builtins" and value.last in _BUILT_IN:
                    names.append(value.last)
            elif isinstance(call.func, ast.Attribute) and isinstance(value, Code):
                names.append(call.func.attr)
        return list(dict.fromkeys(names))

    def _call(self, call: ast.Call) -> set[str]:
        words = self._operands(*call.args)
        if isinstance(call.func, ast.Attribute) and not self.outlines.names(call.func, self.scope):
            words |= self._about("type", self.operands.types, call.func.value)
            words.add(f"on:{_base(call.func.value) or 'value'}")
        for keyword in call.keywords:
            words |= self._keyword(keyword.arg, keyword.value) if keyword.arg else {f"{ANY}={ANY}"}
        if any(isinstance(each, ast.Starred) for each in call.args):
            words |= {
                w for w in _ANY_ARGUMENTS if w[0] != "0" or isinstance(call.args[0], ast.Starred)
            }
        elif call.keywords and len(call.args) < 2:  # An operand may be passed by name.
            words |= {f"{place}:{ANY}" for place in range(len(call.args), 2)}
            words |= {f"type:{ANY}", *UNKNOWN_SHAPE} if not call.args else set()
        return words

    def _keyword(self, name: str, value: ast.expr) -> set[str]:
        """Only a value that is certain is spelled out, since a trigger may rule it out."""
        return {f"{name}={self.operands.value(Code(value, self.scope))}"}

    def _operands(self, *nodes: ast.AST) -> set[str]:
        words = set()
        for place, node in enumerate(nodes):
            code = Code(node, self.scope)
            words |= self._about(str(place), self.operands.kinds, node)
            if place < 3:
                words |= self._about("type", self.operands.types, node)
                words |= self.operands.shapes(code)
            used = self.operands.ingredients(code)
            words |= {f"uses:{k}" for k in used if k.startswith((*_MEMORY, "load"))}
        return words

    def _about(self, key: str, read: Callable[[Code], set[str]], node: ast.AST) -> set[str]:
        found = read(Code(node, self.scope))
        if ANY in found:  # The rest is then not certain, except that a variable stays one.
            found &= {ANY, "alloc_var"}
        return {f"{key}:{each}" for each in found}

    def _syntax(self, node: ast.AST) -> _Found:
        match node:
            case ast.If() | ast.While() | ast.For() | ast.BoolOp() if not self.is_rewritten:
                pass
            case ast.Break() if self.is_rewritten:
                yield "break", set()
            case ast.If() if not self.outlines.is_static(node.test, self.scope):
                yield "if", self._changes(node.test, node)
            case ast.If():
                yield "static-if", set()
            case ast.While():
                is_test = isinstance(node.test, ast.Compare | ast.BoolOp | ast.Constant)
                yield "while", (set() if is_test else {"bare"}) | _else(node)
            case ast.For():
                names = self.operands.kinds(Code(node.iter, self.scope))
                words = {f"over:{name}" for name in names} | self._changes(node.iter, node)
                yield (
                    "for",
                    words | self._lifetimes(node) | self._rebinds(node.target) | _else(node),
                )
            case ast.BoolOp(values=[*left, _]):
                calls = any(isinstance(n, ast.Call) for each in left for n in ast.walk(each))
                yield "and" if isinstance(node.op, ast.And) else "or", {"calls"} if calls else set()
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if type(op) in OPERATORS:
                parts = [n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
                if not all(isinstance(part, ast.Constant) for part in parts):
                    yield OPERATORS[type(op)], self._operands(*parts)
            case ast.Assign() | ast.AugAssign():
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    for each in target.elts if isinstance(target, ast.Tuple) else [target]:
                        if self.is_rewritten or isinstance(each, ast.Subscript):
                            yield self._assignment(each, node)

    def _assignment(
        self, target: ast.expr, node: ast.Assign | ast.AugAssign
    ) -> tuple[str, set[str]]:
        updates = isinstance(node, ast.AugAssign) or _base(target) in _names(node.value)
        words = self._operands(target, node.value) | ({"updates"} if updates else set())
        if not isinstance(target, ast.Subscript):
            return "assign", words | self._rebinds(target)
        types = {word for word in words if word.startswith("type:")}
        if len(types) > 1 or f"type:{ANY}" in types:
            words.add("converts")
        return "store", words | self._shorter(node)

    def _shorter(self, statement: ast.stmt) -> set[str]:
        """`loop:shorter` if a loop's extent is written otherwise than its fragment's side."""
        for node in ast.walk(statement):
            if isinstance(node, ast.Subscript):
                axes = getattr(node.slice, "elts", [node.slice])
                for sides in self.operands.extents(Code(node.value, self.scope)):
                    for axis, side in zip(axes, sides, strict=False):
                        if self._extent(axis, statement) not in (None, side):
                            return {"loop:shorter"}
        return set()

    def _extent(self, index: ast.expr, statement: ast.stmt) -> str | None:
        """The extent of the parallel loop around the statement whose variable the index is."""
        for each in self.scope.bindings.get(getattr(index, "id", ""), ()):
            match each:
                case Code(ast.For(target=target, iter=ast.Call(func=func, args=extents)) as loop):
                    is_around = loop.lineno <= statement.lineno <= (loop.end_lineno or 0)
                    if is_around and "Parallel" in self.outlines.names(func, self.scope):
                        names = map(_base, getattr(target, "elts", [target]))
                        extent = dict(zip(names, extents, strict=False)).get(_base(index))
                        return ast.unparse(extent) if extent else None
        return None

    def _rebinds(self, target: ast.expr) -> set[str]:
        """`rebinds` if an earlier line, other than the head of a loop, binds the name."""
        bindings = self.scope.bindings.get(getattr(target, "id", ""), [])
        nodes = (each.node for each in bindings if isinstance(each, Code))
        lines = (getattr(node, "lineno", 0) for node in nodes if not isinstance(node, ast.For))
        return {"rebinds"} if any(line < target.lineno for line in lines) else set()

    def _changes(self, head: ast.expr, statement: ast.stmt) -> set[str]:
        """`changes:KIND` for each buffer or variable of the head that the body may write."""
        return self._kinds("changes", self._written(statement) & _names(head))

    def _lifetimes(self, loop: ast.For) -> set[str]:
        """`before:KIND` and `after:KIND` for what the loop writes, and other code may use."""
        written, words = self._written(loop), set()
        outer = {name for name in written if not self._is_local(name)}
        uses = (n for n in ast.walk(self.scope.node) if isinstance(n, ast.Name))
        lines = [(n.id, n.lineno) for n in uses if n.id in written and isinstance(n.ctx, ast.Load)]
        before = {name for name, line in lines if line < loop.lineno}
        after = {name for name, line in lines if line > (loop.end_lineno or 0)}
        for key, names in (("before", before), ("after", after)):
            words |= self._kinds(key, names | outer)
        return words

    def _is_local(self, name: str) -> bool:
        bindings = self.scope.bindings.get(name, [])
        return any(isinstance(b, Code) and not isinstance(b.node, ast.arg) for b in bindings)

    def _kinds(self, key: str, names: set[str]) -> set[str]:
        kinds = (self.operands.kinds(Code(ast.Name(name), self.scope)) for name in names)
        kept = (k for each in kinds for k in each if k.startswith(_MEMORY))
        return {f"{key}:{kind}" for kind in kept}

    def _written(self, statement: ast.stmt) -> set[str]:
        """The names that are stored to, copied to, or given to a helper in the statement's body."""
        targets: list[ast.AST] = []
        for node in (n for part in getattr(statement, "body", ()) for n in ast.walk(part)):
            if isinstance(getattr(node, "ctx", None), ast.Store):
                targets.append(node)
            elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
                given = [*call.args, *(keyword.value for keyword in call.keywords)]
                names = self.outlines.names(call.func, self.scope)
                if names and len(call.args) >= 2:
                    place = (
                        2 if "gemm" in names[0] else int(bool(re.search("copy|reduce", names[0])))
                    )
                    given = given[place : place + 1]
                targets += given
        return {_base(target) for target in targets} - {""}


def _else(loop: ast.For | ast.While) -> set[str]:
    return {"else"} if loop.orelse else set()


def _base(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
