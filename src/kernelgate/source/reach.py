"""Finds the functions that some code can reach, which of them a kernel traces, and in what."""

import ast
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from kernelgate.source.program import Code, Definition, Function, Imported, Program, Scope

#: A function, a class, a module's own statements, or the value of a module's variable.
Unit = Scope | Code
#: The constructs around a piece of code, such as `while`, `Pipelined` and `index`.
Context = frozenset[str]

OPERATORS = {
    ast.Mod: "%",
    ast.FloorDiv: "//",
    ast.USub: "-",
    ast.Invert: "~",
    ast.Pow: "**",
    ast.Not: "not",
}
_HOST = frozenset({"torch", "os", "sys", "time", "pathlib", "subprocess", "pytest"})
_KERNELS = frozenset({"prim_func", "kernel"})


@dataclass
class Outline:
    """A unit's own code."""

    nodes: list[tuple[ast.AST, Context]] = field(default_factory=list)
    #: The units that it names, each with the call if it calls that unit there.
    references: list[tuple[Unit, Context, ast.Call | None]] = field(default_factory=list)
    #: Its calls of methods by their names, and under "" those of other values that are not known.
    open_calls: list[tuple[str, Context]] = field(default_factory=list)
    #: The last names of its decorators from the toolchain.
    decorators: set[str] = field(default_factory=set)
    #: The top-level modules of the imported names that it uses.
    packages: set[str] = field(default_factory=set)
    is_kernel: bool = False


class Outlines:
    """Outlines units for one toolchain, whose top-level module is `package`."""

    def __init__(self, program: Program, package: str) -> None:
        self.program, self.package = program, package
        self.of = functools.cache(self._outline)
        self.imports = functools.cache(self._imports)

    def names(self, node: ast.AST, scope: Scope) -> list[str]:
        """The last part of each of the toolchain's names that the expression may stand for."""
        found = self.program.values(node, scope)
        return [v.last for v in found if isinstance(v, Imported) and v.package == self.package]

    def _imports(self, module: Scope) -> bool:
        """Whether the module takes a name from the toolchain, directly or by way of another."""
        bound = (each for scope in module.walk() for b in scope.bindings.values() for each in b)
        imports = [each for each in bound if isinstance(each, Imported)]
        values = (value for each in imports for value in self.program.follow(each))
        found = any(isinstance(v, Imported) and v.package == self.package for v in values)
        return found or bool(module.stars)

    def is_rewritten(self, scope: Scope | None) -> bool:
        """Whether the toolchain decorates the function, or one around it."""
        return bool(scope and (self._is_traced(scope) or self.is_rewritten(scope.parent)))

    def reach(self, roots: Iterable[Unit], without: Collection[Unit] = ()) -> list[Unit]:
        found = dict.fromkeys(roots)
        queue = list(found)
        for unit in queue:
            nested = unit.children.values() if isinstance(unit, Scope) and unit.parent else ()
            for each in (*nested, *(target for target, _, _ in self.of(unit).references)):
                if each not in found and each not in without:
                    found[each] = None
                    queue.append(each)
        return queue

    def traced(self, units: Collection[Unit]) -> dict[Unit, Context]:
        """The units that may run while a kernel is traced, each with all that may enclose it.

        A call of an unknown value may reach any function that is passed around.
        """
        near = [unit for unit in units if self._may_be_traced(unit)]
        callees: dict[str, list[Unit]] = defaultdict(list)
        callees[""] = list(self.passed_around(units).intersection(near))
        for unit in near:
            if isinstance(unit, Scope) and unit.parent and is_class(unit.parent) and unit.name:
                callees[unit.name].append(unit)
        contexts = {unit: Context() for unit in units if self._is_traced(unit)}
        queue, reached = list(contexts), set(units)
        opened: dict[str, Context] = {}
        while queue:
            outline, own = self.of(unit := queue.pop()), contexts[unit]
            edges = [(target, context) for target, context, _ in outline.references]
            if isinstance(unit, Scope) and is_class(unit):
                edges += [(m, Context()) for m in unit.children.values() if m.name[:2] == "__"]
            for name, context in outline.open_calls:
                if name not in opened or not own | context <= opened[name]:
                    opened[name] = opened.get(name, Context()) | own | context
                    edges += [(target, context) for target in callees[name]]
            for target, context in edges:
                if target in reached and not self.of(target).decorators & _KERNELS:
                    wider = contexts.get(target, Context()) | own | context
                    if contexts.get(target) != wider and not self._is_factory(target):
                        contexts[target] = wider
                        queue.append(target)
        return contexts

    def passed_around(self, units: Collection[Unit]) -> set[Unit]:
        """The functions that are used as values, and so may be called with anything."""
        references = (each for unit in units for each in self.of(unit).references)
        return {unit for unit, _, call in references if not call and _is_function(unit)}

    def _may_be_traced(self, unit: Unit) -> bool:
        """Code that uses torch or the machine, and not the toolchain, is the host's."""
        packages = self.of(unit).packages
        is_hosts = self.package not in packages and not packages.isdisjoint(_HOST)
        return self.imports(scope_of(unit).module) and not is_hosts

    def _is_traced(self, unit: Unit) -> bool:
        outline = self.of(unit)
        return outline.is_kernel or (bool(outline.decorators) and not self._is_factory(unit))

    def _is_factory(self, unit: Unit) -> bool:
        nested = unit.children.values() if isinstance(unit, Scope) and _is_function(unit) else ()
        return any(self.of(each).is_kernel for each in nested)

    def _outline(self, unit: Unit) -> Outline:
        outline, scope = Outline(), scope_of(unit)
        for node in ast.iter_child_nodes(unit.node) if unit is scope else [unit.node]:
            self._visit(node, Context(), scope, outline)
        for decorator in getattr(unit.node, "decorator_list", ()):
            function = decorator.func if isinstance(decorator, ast.Call) else decorator
            outline.decorators.update(self.names(function, scope))
            if any(isinstance(each, Scope) for each in self.program.values(function, scope)):
                outline.references.append((unit, Context(), None))
        outline.is_kernel |= bool(outline.decorators & _KERNELS)
        return outline

    def _visit(
        self,
        node: ast.AST,
        around: Context,
        scope: Scope,
        to: Outline,
        call: ast.Call | None = None,
    ) -> None:
        if isinstance(node, ast.Lambda) and node in scope.children:
            to.references.append((scope.children[node], around, None))
        if isinstance(node, Definition | ast.arg | ast.expr_context):
            return
        if not call or not isinstance(node, ast.Name | ast.Attribute):
            to.nodes.append((node, around))
        if isinstance(node, ast.Name | ast.Attribute) or call:
            self._refer(node, around, scope, to, call)
        for name, value in (
            () if isinstance(node, ast.Name | ast.Constant) else ast.iter_fields(node)
        ):
            if not isinstance(value, ast.AST | list):
                continue
            inner = around | self._enclosure(node, name, scope)
            to.is_kernel |= "Kernel" in inner and isinstance(node, ast.With)
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and name not in ("annotation", "returns"):
                    called = node if isinstance(node, ast.Call) and name == "func" else None
                    self._visit(child, inner, scope, to, called)

    def _refer(
        self, node: ast.AST, around: Context, scope: Scope, to: Outline, call: ast.Call | None
    ) -> None:
        for value in self.program.values(node, scope):
            if isinstance(value, Scope):
                if value.parent:
                    to.references.append((value, around, call))
            elif isinstance(value, Imported):
                to.packages.add(value.package)
            else:
                if not value.scope.parent and isinstance(value.node, ast.expr):
                    to.references.append((value, around, None))
                if call or isinstance(node, ast.Attribute):  # It may be a property.
                    to.open_calls.append((getattr(node, "attr", ""), around))
                if call and getattr(getattr(node, "value", None), "id", "") == "self":
                    to.open_calls.append(("", around))  # It may be a field.

    def _enclosure(self, node: ast.AST, part: str, scope: Scope) -> set[str]:
        """The constructs that the node puts around this part of itself."""
        match node:
            case ast.If() if part != "test" and not self.is_static(node.test, scope):
                return {"if"}
            case ast.While():
                return {"while", "loop"}
            case ast.For() if part == "body":
                names = self._called(node.iter, scope)
                return set() if names == {"range_constexpr"} else {"for", "loop", *names}
            case ast.With() if part == "body":
                return {n for item in node.items for n in self._called(item.context_expr, scope)}
            case ast.Subscript() if part == "slice":
                return {"index"}
            case ast.BinOp() if type(node.op) in OPERATORS:
                return {OPERATORS[type(node.op)]}
        return set()

    def is_static(self, test: ast.AST, scope: Scope) -> bool:
        return "const_expr" in self._called(test, scope)

    def _called(self, node: ast.AST, scope: Scope) -> set[str]:
        return set(self._callee_names(node, scope))

    def _callee_names(self, node: ast.AST, scope: Scope) -> Iterator[str]:
        for value in self.program.values(node, scope):
            if isinstance(value, Code) and isinstance(value.node, ast.Call):
                function = value.node.func
                yield from self.names(function, value.scope) or [getattr(function, "attr", "for")]


def scope_of(unit: Unit) -> Scope:
    return unit if isinstance(unit, Scope) else unit.scope


def is_class(scope: Scope) -> bool:
    return isinstance(scope.node, ast.ClassDef)


def _is_function(unit: Unit) -> bool:
    return isinstance(unit.node, Function)
