"""The triggers of ptxas's bugs meet the expressions that showed them, and not their controls."""

import pytest

from kernelgate.fuzz.expressions import binary, cast
from kernelgate.fuzz.program import ROW, TILE, Node, Program, body, const
from kernelgate.suites.generated.cute_triggers import CUTE


def var(dtype, axes=ROW):
    return Node("var", dtype, name="v", value=axes)


def negated(dtype):
    return Node("neg", dtype, (var(dtype),))


def summed(dtype):
    return Node("reduce", args=(var(dtype, TILE),), form="sum", target=var(dtype))


V, BITS = var("int32"), Node("bitcast", "int32", (var("float32"),))
PAIRS = [
    ("extreme-drops-negation", binary("max", V, negated("int32")), binary("max", V, V)),
    (
        "extreme-drops-negation",
        binary("min", var("int16"), negated("int16")),
        binary("min", var("int64"), negated("int64")),
    ),
    (
        "extreme-drops-negation",
        binary("max", V, binary("sub", const(0), V)),
        binary("max", V, binary("sub", const(1), V)),
    ),
    ("float-bits-stored-as-number", cast(BITS, "uint8"), cast(BITS, "int64")),
    ("packed-add-drops-constant", summed("int16"), summed("int32")),
]


@pytest.mark.parametrize(("name", "failing", "control"), PAIRS)
def test_a_trigger_tells_the_failure_from_its_control(name, failing, control):
    trigger = CUTE[f"dsl-{name}"]
    assert trigger(Program(1, 32, 2, 32, True, body=body(failing)))
    assert not trigger(Program(1, 32, 2, 32, True, body=body(control)))
