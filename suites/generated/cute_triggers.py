"""For each known issue of CuTe DSL that the generator can reach, the programs that may meet it."""

from collections.abc import Callable, Collection

from kernelgate.fuzz import layouts
from kernelgate.fuzz.dtypes import FLOATS, INTEGERS, NUMBERS, SIGNED, UNSIGNED, bits
from kernelgate.fuzz.language import Trigger
from kernelgate.fuzz.program import COL, LOOPS, Node
from kernelgate.suites.generated.triggers import Test, both, casts, either, has, reduces, typed


def _in_vector(test: Test) -> Trigger:
    """A node of an expression that is written for a whole row at once."""

    def matches(node: Node) -> bool:
        nodes = node.args[0].walk()
        return "vector" in node.form and any(each.axes & COL and test(each) for each in nodes)

    return has("assign", "store", where=matches)


def _doubles_a_counter(node: Node) -> bool:
    """The columns of a thread's row may be a loop too."""
    left, right = (set(arg.find("counter", "col")) for arg in node.args)
    return bool(left & right)


def _cuts_a_swizzle(test: Callable[[Node, layouts.View], object]) -> Trigger:
    def matches(node: Node) -> object:
        view = layouts.plan(node)
        return view.swizzle and view.fixed and test(node, view)

    return has("view", where=matches)


def _is_uneven(node: Node, view: layouts.View) -> bool:
    modes = [*view.modes, *(mode for mode, _ in view.fixed)]
    return any(n & n - 1 for mode in modes for leaf in mode for n in leaf)


def _stays_swizzled(node: Node, view: layouts.View) -> int:
    """The first slice leaves both bits of an XOR free, so the result is no plain layout."""
    assert view.swizzle
    count, lowest, distance = view.swizzle
    free = view.extent - 1 & ~sum(
        (size - 1) * stride
        for size, stride in next((mode for mode, at in view.fixed if at.size > 1), [])
    )
    return free & free >> distance & (1 << count) - 1 << lowest


def _coalesces_dynamic_strides(node: Node) -> bool:
    """Any step may leave a mode of one element."""
    return node.args[1].op != "const" and any(step.form == "coalesce" for step in node.args[2:])


def _indexes_in_both_arms(node: Node) -> bool:
    first, second = (set(arm.find("var")) for arm in node.args[1:])
    return any(each.form == "value" for each in first & second)


def _starts_constant(node: Node) -> bool:
    """A column or a counter may be a constant too."""
    return node.dtype in UNSIGNED and not node.args[0].find("var", "load", "row", "block", "param")


def _negates(node: Node) -> bool:
    """A column or a counter may be 0. No instruction takes three operands of 64 bits."""
    first, constants = node.args[0], [each.value for each in node.args if each.op == "const"]
    zero = first.op in ("col", "counter") or (first.op == "const" and first.value == 0)
    negates = {"neg": True, "sub": zero, "mul": -1 in constants}[node.op]
    return negates and node.dtype in INTEGERS and bits(node.dtype) < 64


def _narrows(node: Node) -> bool:
    source = node.args[0].dtype
    return source in INTEGERS and node.dtype in INTEGERS and bits(node.dtype) < bits(source)


def _changes_a_list(node: Node) -> bool:
    return any(each.form == "list" for each in node.written())


def _nests(outer: Collection[str], inner: Collection[str]) -> Trigger:
    """A list is changed in a statement of the `inner` kinds, inside one of the `outer` kinds."""
    return has(*outer, where=lambda node: any(map(_changes_a_list, node.find(*inner))))


def _direct_halves(op: str) -> Trigger:
    def matches(node: Node) -> bool:
        return "direct" in node.form and (node.target or node.args[0]).dtype in FLOATS[:2]

    return has(op, where=matches)


def _vector_operator(ops: Collection[str], types: Collection[str]) -> Trigger:
    return _in_vector(lambda node: node.op in ops and node.dtype in types)


_ROW_VECTORS = either(
    has("copy", where=lambda node: "whole" in node.form and "direct" not in node.form),
    has("store", where=lambda node: node.form == "vector"),
    has("view", where=lambda node: node.form in ("load", "autovec")),
)
_EXTREMES = either(
    has("min", "max", "min3", "max3", where=typed(INTEGERS)),
    has("lanes", where=lambda node: node.form.startswith(("min", "max"))),
)
_SHORTS = ("int16", "uint16")
_CUTE: dict[str, Trigger] = {
    "signed-to-wider-unsigned": has(
        "cast",
        where=lambda node: (
            (node.args[0].dtype in SIGNED and node.dtype in UNSIGNED)
            and bits(node.dtype) > bits(node.args[0].dtype)
        ),
    ),
    "uint8-to-bfloat16": casts(["uint8"], ["bfloat16"]),
    "unsigned-abs": has("abs", where=typed(UNSIGNED)),
    "integer-vector-extremes": reduces(("max", "min"), INTEGERS),
    "vector-division-loses-shift": _in_vector(lambda node: node.op == "floordiv"),
    "unaligned-row-stored-as-vector": _ROW_VECTORS,
    "vector-invert-loses-sign": _vector_operator(["invert"], UNSIGNED),
    "vector-operators-lose-type": _vector_operator(("abs", "shl", "shr"), NUMBERS),
    "boolean-operand-twice": has("fetch", where=lambda node: node.form in ("and", "or")),
    "max-of-three-vectors": _in_vector(lambda node: node.op in ("min3", "max3")),
    "shuffle-up-stands-still": has("lanes", where=lambda node: node.form.startswith("up")),
    "vector-layout-cached": has("var", where=lambda node: node.form == "value"),
    "swizzled-slice-aborts": _cuts_a_swizzle(_is_uneven),
    "swizzled-slice-offset-twice": _cuts_a_swizzle(_stays_swizzled),
    "dynamic-swizzle-slice-crashes": _cuts_a_swizzle(lambda node, _: node.args[1].op != "const"),
    "coalesced-unit-mode": has("view", where=_coalesces_dynamic_strides),
    "vector-indexed-in-both-arms": has("where", where=_indexes_in_both_arms),
    "unsigned-extreme-of-a-constant": has("min", "max", "min3", "max3", where=_starts_constant),
    "helper-change-escapes": _nests(("if", *LOOPS), ["call"]),
    "helper-change-not-carried": _nests(LOOPS, ["call"]),
    "helper-branch-copies-list": _nests(["call"], ("if", *LOOPS)),
    "arch-load-of-halves": _direct_halves("copy"),
    "arch-store-of-halves": _direct_halves("store"),
    "vector-invert-not-stored": _vector_operator(["invert"], INTEGERS),
    "vector-shift-loses-sign": _vector_operator(["shl"], UNSIGNED),
    "vector-negation-widens": _vector_operator(["neg"], SIGNED[:2] + FLOATS[:2]),
    "counter-added-to-itself": has("add", where=_doubles_a_counter),
    "extreme-drops-negation": both(has("neg", "sub", "mul", where=_negates), _EXTREMES),
    "float-bits-stored-as-number": both(
        has("bitcast", where=typed(INTEGERS)), has("cast", where=_narrows)
    ),
    "packed-add-drops-constant": either(
        reduces(["sum"], _SHORTS), _vector_operator(("add", "sub"), _SHORTS)
    ),
}
CUTE = {f"dsl-{name}": trigger for name, trigger in _CUTE.items()}
