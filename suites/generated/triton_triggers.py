"""For each known issue of Triton that the generator can reach, the programs that may meet it."""

import math
from collections.abc import Collection

from kernelgate.fuzz.chains import Step
from kernelgate.fuzz.dtypes import INTEGERS, SIGNED, bits
from kernelgate.fuzz.language import Trigger
from kernelgate.fuzz.program import LOOPS, Node, Program
from kernelgate.suites.generated.triggers import has, steps

#: The leaves whose values the compiler cannot know.
_UNKNOWN = ("var", "param", "block", "counter")


def _never_loads(loop: Node) -> bool:
    """A `while` that loads, and whose limit may fold to zero."""
    limit = loop.args[0]
    folds = limit.find("truncdiv", "mod", "min", "sub") or not limit.find(*_UNKNOWN)
    least = limit.args[1].value if limit.op == "add" else limit.value
    return bool(folds and not least and loop.find("load", "copy", "dot", "store", "atomic"))


def _product_after_a_skipped_one(program: Program) -> bool:
    guarded = any(node.find("dot") for node in program.body.find("if", *LOOPS))
    warpgroup = program.rows >= 64 and program.threads >= 128
    return warpgroup and guarded and len(program.body.find("dot")) > 1


def _holds_an_early_return(statement: Node) -> bool:
    return any(inner.form == "return" for arg in statement.args for inner in arg.find("if"))


def _pads_with_a_sign(load: Node) -> bool:
    """The padding of a narrow integer has its top bit set, but not all its bits."""
    if load.dtype not in INTEGERS or bits(load.dtype) > 16 or not (load.args[1:] and load.axes):
        return False
    count: int = 2 ** bits(load.dtype)
    return count // 2 <= load.args[1].value % count < count - 1


def _flattens_a_reversed_loop(outer: Node) -> bool:
    for inner in outer.args[2].find("for") if outer.form == "flatten=True" else ():
        low, high = inner.args[:2] if inner.value > 0 else inner.args[1::-1]
        least = high.value if high.op == "const" else 0
        if inner.form != "static" and (low.op != "const" or low.value > least):
            return True
    return False


def _is_a_run(value: Node) -> bool:
    """Whether the compiler may know that neighbours count up by one."""
    if value.op in ("add", "min", "max", "where", "cast"):
        return any(map(_is_a_run, value.args))
    if value.op in ("sub", "mod", "truncmod"):
        return _is_a_run(value.args[0])
    return value.op in ("row", "col")


def _divides_a_negative_run(division: Node) -> bool:
    dividend = division.args[0]
    lowered = any(_is_a_run(each.args[0]) for each in dividend.find("sub"))
    negative = lowered or any(each.value < 0 for each in dividend.find("const"))
    return division.dtype in SIGNED and negative and _is_a_run(dividend)


def _sums_products(types: Collection[str], axes: Collection[int]) -> Trigger:
    """The compiler makes a `dot` of such a sum from 16 rows and 16 columns on."""

    def test(step: Step, dtype: str) -> bool:
        large = min(math.prod(step.shape[:-1]), step.shape[-1]) >= 16
        return step.kind == "outer" and large and dtype in types and 2 - step.flag in axes

    return steps(test)


def _may_be_symmetric(clamp: Node) -> bool:
    least = clamp.args[1]
    folds = not least.find("load", *_UNKNOWN) and (least.op != "const" or least.value <= 0)
    return clamp.dtype == "float64" and (folds or least.op in ("neg", "sub"))


_TRITON: dict[str, Trigger] = {
    "load-in-dead-while": has("while", where=_never_loads),
    "product-after-skipped-loop": _product_after_a_skipped_one,
    "nested-early-return": has("if", *LOOPS, where=_holds_an_early_return),
    "negative-padding-of-narrow-integers": has("load", where=_pads_with_a_sign),
    "flattened-empty-loop-runs": has("for", where=_flattens_a_reversed_loop),
    "negative-dividends": has("truncdiv", "truncmod", where=_divides_a_negative_run),
    "sum-over-other-axis-becomes-dot": _sums_products(["float32"], [2]),
    "sum-of-products-in-tf32": _sums_products(["float32"], [1]),
    "sum-of-products-of-halves": _sums_products(["float16", "bfloat16"], [1, 2]),
    "symmetric-clamp-of-float64": has("clamp", where=_may_be_symmetric),
}
TRITON = {f"triton-{name}": trigger for name, trigger in _TRITON.items()}
