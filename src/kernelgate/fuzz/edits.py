"""The small changes that may make a program simpler, and how several are applied at once."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernelgate.fuzz.dtypes import BOOL, FLOAT8
from kernelgate.fuzz.program import LOOPS, Node, Program, body, const

#: The positions in `args` that lead from the program's body to a node.
Path = tuple[int, ...]

#: For each node with an optional last argument, how many it needs.
_NEEDED = {"store": 1, "atomic": 2, "load": 1}
#: For each statement that takes a whole variable, its position. No other expression can go there.
_WHOLE_OPERAND = {"reduce": 0, "scan": 0, "exchange": 0, "dot": 1, "chain": 0}
#: The statements whose `form` may be emptied, since it only chooses a way to write them.
_STYLED = ("assign", "for", "store", "if", "view")


@dataclass(frozen=True)
class Edit:
    #: What the edit does, wherever its nodes have moved to since.
    key: Hashable
    nodes: Mapping[Path, Node] = field(default_factory=dict)
    #: New values for fields of the program.
    fields: Mapping[str, Any] = field(default_factory=dict)


def size(program: Program) -> tuple[int, int]:
    """An edit is only tried if it lowers this, so a reduction ends."""
    nodes = sum(2 + (node.op != "const") + bool(node.form) for node in program.body.walk())
    padded = sum(bool(each.padding) for each in program.buffers)
    return nodes, program.blocks * program.rows * program.cols + len(program.options) + padded


def apply(program: Program, chosen: Sequence[Edit]) -> Program:
    """Of two edits to one node the earlier wins, and an edit to a node hides those inside it."""
    nodes = {path: node for edit in reversed(chosen) for path, node in edit.nodes.items()}
    fields = {name: value for edit in reversed(chosen) for name, value in edit.fields.items()}
    above = {path[:length] for path in nodes for length in range(len(path))}

    def rebuilt(node: Node, path: Path) -> Node:
        if path in nodes or path not in above:
            return nodes.get(path, node)
        args = [rebuilt(arg, (*path, n)) for n, arg in enumerate(node.args)]
        if node.op == "body":
            args = [each for arg in args for each in (arg.args if arg.op == "body" else [arg])]
        return replace(node, args=tuple(args)) if node.args else node

    return replace(program, body=rebuilt(program.body, ()), **fields).trimmed()


def edits(program: Program) -> Iterator[Edit]:
    """An edit may leave the program undefined, which the caller must check."""
    sites = list(_sites(program.body, ()))
    statements = [(path, node) for path, node in sites if _is_statement(node)]
    for name in program.outputs:
        yield Edit(("only", name), _unneeded(statements, name))
    for variable in program.distinct("var"):
        users = (path for path, node in statements if variable in _own_nodes(node))
        yield Edit(("without", variable), dict.fromkeys(users, body()))
        if variable.form:
            plain = _substituted(program.body, variable, replace(variable, form=""))
            yield Edit(("plain", variable), {(): plain})
    for path, node in sites:
        for simpler in _simpler(node):
            yield Edit((node, simpler), {path: simpler})
    for fields in _plainer(program):
        yield Edit(tuple(fields.items()), fields=fields)


def _is_statement(node: Node) -> bool:
    return not node.dtype and node.op not in ("body", "buffer", "step")


def _sites(node: Node, path: Path) -> Iterator[tuple[Path, Node]]:
    yield path, node
    for number, arg in enumerate(node.args):
        if number != _WHOLE_OPERAND.get(node.op):
            yield from _sites(arg, (*path, number))


def _own_nodes(statement: Node) -> list[Node]:
    """The statement's nodes, without those of its bodies."""
    args = tuple(arg for arg in statement.args if arg.op != "body")
    return list(replace(statement, args=args).walk())


def _unneeded(statements: list[tuple[Path, Node]], output: str) -> dict[Path, Node]:
    """Removes each statement that cannot affect this output."""
    names: set[str] = {output}
    kept: set[Path] = set()
    while more := [
        (path, node)
        for path, node in statements
        if path not in kept and _matters(node, names, path[:-2] in kept)
    ]:
        kept.update(path for path, _ in more)
        names.update(each.name for _, node in more for each in _own_nodes(node) if each.op == "var")
    return {path: body() for path, _ in statements if path not in kept}


def _matters(statement: Node, names: set[str], in_kept_loop: bool) -> bool:
    effects = filter(_is_statement, statement.walk())
    written = {name for each in effects for name in (each.target and each.target.name, each.name)}
    return in_kept_loop if statement.op == "leave" else bool(written & names)


def _simpler(node: Node) -> Iterator[Node]:
    if node.op in _NEEDED and len(node.args) > _NEEDED[node.op]:
        yield replace(node, args=node.args[:-1])
    for number, arg in enumerate(node.args):
        if arg.op == "step":
            yield replace(node, args=node.args[:number] + node.args[number + 1 :])
    if node.form in ("bare", "implicit"):
        yield replace(node, form="")
    if node.dtype:
        inner = (each for arg in node.args for each in (arg, *arg.args))
        yield from (each for each in inner if each.dtype == node.dtype)
        if node.dtype not in (BOOL, *FLOAT8):
            yield from (const(value, node.dtype) for value in (1, 0))
    elif _is_statement(node):
        yield body()
        if node.op in LOOPS and node.target:
            first = node.args[0] if node.op == "for" else const(0)
            yield _substituted(node.args[-1], node.target, first)
        elif node.target:
            yield Node("assign", args=(const(1, node.target.dtype),), target=node.target)
        else:
            yield from (arg for arg in node.args if arg.op == "body")
        if node.op in _STYLED:
            yield replace(node, form="")


def _substituted(node: Node, old: Node, new: Node) -> Node:
    args = tuple(_substituted(arg, old, new) for arg in node.args)
    target = new if node.target == old else node.target
    return new if node == old else replace(node, args=args, target=target)


def _plainer(program: Program) -> Iterator[dict[str, Any]]:
    yield {"blocks": 1}
    yield {"options": ()}
    yield {"buffers": tuple(replace(each, padding=0) for each in program.buffers)}
    if program.per_thread:
        yield {"rows": 32, "threads": 32}
    # A warp's product has at least 8 columns.
    least = 8 if program.per_thread and program.body.find("dot") else 2
    for part in (2, 4, 16):
        if program.rows % part == 0 and not program.per_thread:
            yield {"rows": program.rows // part}
        if program.cols % part == 0 and program.cols >= least * part:
            yield {"cols": program.cols // part}
