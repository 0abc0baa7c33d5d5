"""Tells what an operand may be: where it was allocated, its type and its shape."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from kernelgate.source.program import Code, Function, Imported, Scope, Value
from kernelgate.source.reach import Outlines, Unit, is_class, scope_of

K = TypeVar("K")
T = TypeVar("T")

ANY = "*"
UNKNOWN_SHAPE = frozenset({"rank:*", "side:*", "size:uneven"})
_TYPE = re.compile(r"(u?int|b?float|tfloat)\d\w*|bool(ean)?")
_TYPE_ALIASES = {"half": "float16", "float": "float32", "double": "float64"}
_TYPE_ALIASES |= {"short": "int16", "int": "int32", "uint": "uint32", "long": "int64"}
_GLOBAL = re.compile(r"Tensor|StridedTensor|Buffer|empty|make_tensor|match_buffer")
#: Those of them that may be given strides.
_STRIDED = ("StridedTensor", "make_tensor", "match_buffer")
_BUFFER = re.compile(rf"alloc_\w+|make_(rmem_tensor|fragment)|{_GLOBAL.pattern}")
#: These give another view of their first operand.
_VIEWS = ("view", "reshape")
_ARITHMETIC = {"abs", "exp", "exp2", "log", "sqrt", "rsqrt", "max", "min", "if_then_else", "Select"}
#: These mark a value as known while compiling. They tell nothing of the value or its type.
_STATIC = frozenset({"constexpr", "Constexpr", "const_expr"})
_CASTS = ("cast", "Cast", "astype", "reinterpret", "to")


class Operands:
    """A traced helper's parameter is whatever its callers among `units` pass."""

    def __init__(
        self, outlines: Outlines, units: Collection[Unit], traced: Collection[Unit]
    ) -> None:
        self._outlines, self._values = outlines, outlines.program.values
        self._traced = traced
        self._calls: dict[Unit, list[Code]] = defaultdict(list)
        passed_around = outlines.passed_around(units)
        for unit in units:
            for target, _, call in outlines.of(unit).references:
                if call and target in traced and target not in passed_around:
                    self._calls[target].append(Code(call, scope_of(unit)))
        #: The scopes whose `context` the answers have depended on. Its reader empties it.
        self.asked: set[Scope] = set()
        self.context = functools.cache(self._context)
        self.sources = self._cache(self._sources)
        self._makers = functools.cache(self._find_makers)
        self._kinds = self._cache(self._find_kinds)
        self._inner = functools.cache(self._find_inner)

    def _context(self, scope: Scope) -> object:
        """All that an answer about the scope takes from the choice of units."""
        return scope in self._traced, frozenset(self._calls[scope])

    def _cache(self, function: Callable[[K], T]) -> Callable[[K], T]:
        """Like `functools.cache`, but every call adds to `asked` what the first one did."""
        known: dict[K, tuple[T, set[Scope]]] = {}

        def call(key: K) -> T:
            if not (entry := known.get(key)):
                outer, self.asked = self.asked, set()
                entry = known[key] = function(key), self.asked
                self.asked = outer
            self.asked |= entry[1]
            return entry[0]

        return call

    def _sources(self, code: Code) -> list[Value]:
        """The values of the expression, with helpers' parameters replaced by their arguments."""
        found, seen, queue = [], {code}, [code]
        for each in queue:
            for value in self._values(each.node, each.scope):
                given = self._arguments(value) if isinstance(value, Code) else []
                queue += [argument for argument in given if argument not in seen]
                seen.update(given)
                found += [] if given else [value]
        return found

    def _arguments(self, parameter: Code) -> list[Code]:
        node, function = parameter.node, parameter.scope
        if not (isinstance(node, ast.arg) and isinstance(function.node, Function)):
            return []
        if self._outlines.of(function).is_kernel or (function.parent and is_class(function.parent)):
            return []
        positional, given = [*function.node.args.posonlyargs, *function.node.args.args], []
        self.asked.add(function)
        for each in self._calls[function]:
            call = each.node
            assert isinstance(call, ast.Call)
            passed = dict(zip((arg.arg for arg in positional), call.args, strict=False))
            passed |= {keyword.arg or "": keyword.value for keyword in call.keywords}
            if node.arg not in passed or any(isinstance(arg, ast.Starred) for arg in call.args):
                return []
            given.append(Code(passed[node.arg], each.scope))
        return given

    def _parts(self, code: Code, *, deep: bool) -> Iterator[Value]:
        """The operand's sources, and those of the buffers that it indexes or views.

        With `deep`, also those of everything that it is computed from.
        """
        seen, queue = {code}, [code]
        for each in queue:
            for value in self.sources(each):
                yield value
                if isinstance(value, Code):
                    inner = [Code(node, value.scope) for node in self._inner(value, deep)]
                    queue += [part for part in inner if part not in seen]
                    seen.update(inner)

    def _find_inner(self, code: Code, deep: bool) -> list[ast.expr]:
        match code.node:
            case ast.Subscript(value=buffer, slice=index):
                return [buffer, index] if deep else [buffer]
            case ast.Tuple(elts=items):
                return items
            case ast.arg(annotation=ast.expr() as annotation) if self._declares(code):
                return [_as_call(annotation)]
            case ast.Call(func=function, args=[first, *_]) if set(self._makers(code)) & set(_VIEWS):
                is_method = not self._outlines.names(function, code.scope)
                return [getattr(function, "value", first) if is_method else first]
            case ast.Call(func=function, args=arguments) if deep and not self._is_buffer(code):
                receiver = [function.value] if isinstance(function, ast.Attribute) else []
                return [*receiver, *arguments]
            case ast.BinOp() | ast.UnaryOp() | ast.Slice() | ast.Compare() if deep:
                return [n for n in ast.iter_child_nodes(code.node) if isinstance(n, ast.expr)]
        return []

    def _declares(self, code: Code) -> bool:
        """Whether a parameter's annotation tells its type, as `T.int32` and `T.Tensor(...)` do."""
        return any(map(is_type, self._annotation(code))) or self._is_global(code)

    def _is_global(self, parameter: Code) -> bool:
        """A macro takes any buffer, whatever its annotation says."""
        is_buffer = any(map(_GLOBAL.fullmatch, self._annotation(parameter)))
        return is_buffer and "macro" not in self._outlines.of(parameter.scope).decorators

    def _is_given(self, code: Code) -> bool:
        """Whether this is a parameter that is fixed before the launch, and so was not loaded."""
        names = self._annotation(code)
        is_number = any(map(is_type, names)) and self._outlines.of(code.scope).is_kernel
        return is_number or not _STATIC.isdisjoint(names)

    def _annotation(self, code: Code) -> list[str]:
        """The toolchain's names that a parameter's annotation may be, without its arguments."""
        node = code.node.annotation if isinstance(code.node, ast.arg) else None
        node = getattr(node, "func", None) or (node.value if type(node) is ast.Subscript else node)
        return self._outlines.names(node, code.scope) if node else []

    def _find_makers(self, code: Code) -> list[str]:
        if not isinstance(code.node, ast.Call):
            return []
        function = code.node.func
        method = [function.attr] if isinstance(function, ast.Attribute) else []
        return self._outlines.names(function, code.scope) or method

    def _is_buffer(self, code: Code) -> bool:
        return any(map(_BUFFER.fullmatch, self._makers(code)))

    def kinds(self, code: Code) -> set[str]:
        """Words such as `alloc_shared`, `global`, `slice`, `constant` and `0`."""
        return {kind for part in self._parts(code, deep=False) for kind in self._kinds(part)}

    def value(self, code: Code) -> str:
        """The constant or the toolchain's name that the operand is certain to be, or else `*`."""
        for each in self.sources(code):
            match each:
                case Code(ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant())):
                    pass
                case Imported(package=self._outlines.package):
                    pass
                case _:
                    return ANY
        kinds = self.kinds(code) - {"constant"}
        return kinds.pop() if len(kinds) == 1 else ANY

    def ingredients(self, code: Code) -> set[str]:
        """The kinds of all the traced values that the operand is computed from."""
        parts = [part for part in self._parts(code, deep=True) if isinstance(part, Code)]
        self.asked.update(part.scope for part in parts)
        traced = (part for part in parts if part.scope in self._traced and not self._is_given(part))
        return {kind for part in traced for kind in self._kinds(part)}

    def _find_kinds(self, value: Value) -> list[str]:
        if not isinstance(value, Code):
            name = value.last if isinstance(value, Imported) else "function"
            return _kinds_of(name)
        match value.node:
            case ast.Constant(value=constant) | ast.UnaryOp(operand=ast.Constant(value=constant)):
                text = f"{'-' * isinstance(value.node, ast.UnaryOp)}{constant!s}"
                return ["constant", *re.findall(r"\A[-\w.]{1,40}\Z", text, re.ASCII)]
            case ast.Subscript(slice=index):
                return self._index_kinds(Code(index, value.scope))
            case ast.Call(func=function):
                functions = self._values(function, value.scope)
                known = [each.last for each in functions if isinstance(each, Imported)]
                if len(known) < len(functions) or not _STATIC.isdisjoint(known):
                    return [ANY, *self._makers(value)]
                return [kind for name in known for kind in _kinds_of(name)]
            case ast.arg() if self._is_global(value):
                return []
            case ast.arg() | ast.Attribute() | ast.Starred():
                return [ANY]
        return ["computed"]

    def _index_kinds(self, index: Code) -> list[str]:
        """`slice` for a range, `element` for a point, and neither for the whole buffer."""
        axes = index.node.elts if isinstance(index.node, ast.Tuple) else [index.node]
        if all(isinstance(a, ast.Slice) and not (a.lower or a.upper or a.step) for a in axes):
            return []
        for value in (each for axis in axes for each in self.sources(Code(axis, index.scope))):
            match value:
                case Code(ast.Slice() | ast.Starred() | ast.Tuple()):
                    return ["slice"]
                case Code(ast.Call(func=ast.Name(id="slice" | "tuple"))):
                    return ["slice"]
        return ["element"]

    def types(self, code: Code) -> set[str]:
        """The element types in the operand, in lower case."""
        found, seen, queue = set(), {code}, [code]
        for each in queue:
            for part in self._parts(each, deep=False):
                inputs = self._inputs(part) if isinstance(part, Code) else []
                found |= set() if inputs else self._types(part)
                queue += [one for one in inputs if one not in seen]
                seen.update(inputs)
        return found

    def _inputs(self, code: Code) -> list[Code]:
        """The operands of arithmetic, which give the result its type."""
        match code.node:
            case ast.BinOp(left=left, right=right):
                return [Code(left, code.scope), Code(right, code.scope)]
            case ast.UnaryOp(operand=operand):
                return [Code(operand, code.scope)]
            case ast.Call(args=given) if set(self._makers(code)) & _ARITHMETIC:
                return [Code(each, code.scope) for each in given[-2:]]
        return []

    def _types(self, value: Value) -> set[str]:
        if isinstance(value, Scope):
            return set()
        if isinstance(value, Imported):
            return _type(value.last) or ({ANY} if _BUFFER.fullmatch(value.last) else set())
        match value.node:
            case ast.Constant(value=constant):
                return _type(str(constant))
            case ast.Call() if named := {t for maker in self._makers(value) for t in _type(maker)}:
                return named
            case ast.Call(args=given, keywords=keywords) if self._is_typed(value):
                named_by = [k.value for k in keywords if k.arg == "dtype"] or given[1:2] or given
                found = {t for n in named_by for t in self._named_types(Code(n, value.scope))}
                return found or {ANY}
            case ast.Call(args=given, keywords=keywords) if set(self._makers(value)) & set(_VIEWS):
                named_by = [*given[2:], *(k.value for k in keywords if k.arg == "dtype")]
                found = {t for n in named_by for t in self._named_types(Code(n, value.scope))}
                return found if self._outlines.names(value.node.func, value.scope) else {ANY}
            case ast.Subscript() | ast.Tuple():
                return set()
            case ast.For():
                return {"int32"}
            case ast.arg() if self._declares(value):
                return set()
        return {ANY}

    def _is_typed(self, call: Code) -> bool:
        return self._is_buffer(call) or not set(self._makers(call)).isdisjoint(_CASTS)

    def _named_types(self, code: Code) -> set[str]:
        kinds = self.kinds(code) - {"constant"}
        return {each for kind in kinds for each in _type(kind) or {ANY}}

    def shapes(self, code: Code) -> set[str]:
        """The `rank`, each `side` and the `size` of the operand's buffers, or of a number."""
        found: set[str] = set()
        for part in self._parts(code, deep=False):
            kinds = self._kinds(part)
            is_bare_annotation = isinstance(part, Imported) and "global" in kinds
            if ANY in kinds or kinds == ["computed"] or is_bare_annotation:
                found |= UNKNOWN_SHAPE
            elif "slice" in kinds:
                found |= {f"side:{ANY}", "size:uneven"}
            elif "constant" in kinds and isinstance(part, Code):
                found.update(self._side(part))
            elif isinstance(part, Code) and self._is_buffer(part):
                for shape in getattr(part.node, "args", ())[:1]:
                    found.update(self._shape(Code(shape, part.scope)))
        return found

    def _shape(self, shape: Code) -> Iterator[str]:
        for value in self.sources(shape):
            match value:
                case Code(ast.Tuple(elts=sides) | ast.List(elts=sides), scope):
                    is_open = any(isinstance(side, ast.Starred) for side in sides)
                    yield f"rank:{ANY if is_open else len(sides)}"
                    yield from (word for side in sides for word in self._side(Code(side, scope)))
                case Code(ast.Constant()):
                    yield from ("rank:1", *self._side(value))
                case _:
                    yield from UNKNOWN_SHAPE

    def _side(self, side: Code) -> Iterator[str]:
        for size in self.kinds(side) - {"constant"}:
            yield f"side:{size if size.isdecimal() else ANY}"
            if not size.isdecimal() or int(size).bit_count() != 1:
                yield "size:uneven"

    def extents(self, code: Code) -> set[tuple[str, ...]]:
        """The sides of each fragment in the operand, as they are written."""
        parts = (part for part in self._parts(code, deep=False) if isinstance(part, Code))
        fragments = (part for part in parts if "alloc_fragment" in self._makers(part))
        shapes = (Code(a, f.scope) for f in fragments for a in getattr(f.node, "args", ())[:1])
        nodes = (v.node for shape in shapes for v in self.sources(shape) if isinstance(v, Code))
        return {tuple(map(ast.unparse, getattr(node, "elts", [node]))) for node in nodes}


def _type(name: str) -> set[str]:
    name = _TYPE_ALIASES.get(name, name).lower()
    return {name} if _TYPE.fullmatch(name) else set()


def is_type(name: str) -> bool:
    return bool(_type(name))


@functools.lru_cache(maxsize=4096)
def _as_call(annotation: ast.expr) -> ast.expr:
    """`T.Tensor[shape, dtype]` means the same as `T.Tensor(shape, dtype)`."""
    match annotation:
        case ast.Subscript(value=function, slice=ast.Tuple(elts=arguments)):
            return ast.Call(function, arguments, [])
    return annotation


def _kinds_of(maker: str) -> list[str]:
    if not _GLOBAL.fullmatch(maker):
        return [maker]
    return ["global", "strided"] if maker in _STRIDED else ["global"]
