"""A constant has the value that its type gives it, and folding changes no result."""

import itertools

from kernelgate.suites.language.tilelang_probes import constants
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import packed, sweep
from kernelgate.testing import same_kernel

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
KINDS = ["normal", "largest", "exact_subnormal", "rounded_subnormal"]


@same_kernel("pack")
@packed(
    sweep(constants.literals, "dtype, kind", itertools.product(FLOATS, KINDS))
    + sweep(constants.literals, "dtype", INTEGERS, kind="limits")
    + sweep(constants.folded_integers, "dtype", ["int32", "int64"])
    + sweep(constants.identities, "values", ["finite", "masked"])
    + sweep(constants.negated_comparison, "form", ["not", "swapped"])
    + sweep(constants.reinterpreted, "value", [0, 1]),
    size=28,  # The kernels are a few stores each.
)
def test_constant_keeps_its_value(gpu, probe, pack):
    check(gpu, probe, pack)
