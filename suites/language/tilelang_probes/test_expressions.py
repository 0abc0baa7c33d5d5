"""An integer expression keeps its value as an index, as a condition and as an atomic's operand."""

from kernelgate.suites.language.tilelang_probes import expressions
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import packed, sweep
from kernelgate.testing import same_kernel

COMPLEMENTS = [("uint8", "invert"), ("uint16", "invert"), ("uint16", "xor")]


@same_kernel("pack")
@packed(
    sweep(expressions.reversed_index, "form", expressions.INDICES)
    + sweep(expressions.masked_operand, "held", [False, True])
    + sweep(expressions.widened_complement, "dtype, operator", COMPLEMENTS)
    + sweep(expressions.tested_maximum, "dtype", ["uint32", "int32"])
)
def test_expression_keeps_its_value(gpu, probe, pack):
    check(gpu, probe, pack)
