"""Values survive traced control flow, and each side effect happens exactly once."""

from kernelgate.suites.language.tilelang_probes import atomics, control
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import packed, probe, sweep
from kernelgate.testing import deadline, mutants, same_kernel

pytestmark = deadline("launch", 8)

ATOMICS = [
    ("add", "float32", "element"),
    ("add", "float16", "tile"),
    ("add", "bfloat16", "element"),
    ("add", "int64", "tile"),
    ("add", "float64", "element"),
    ("add", "float32", "shifted"),
    ("add", "float16", "shifted"),
    ("add", "float32", "one_column"),
    ("add", "float16", "paired"),
    ("add", "float16", "ordered"),
    ("add", "float32", "tma"),
    ("add", "bfloat16", "x2"),
    ("add", "float32", "x4"),
    ("add", "float16", "x4"),
    ("add", "int32", "x4"),
    ("max", "float32", "tile"),
    ("max", "bfloat16", "element"),
    ("max", "int32", "one_column"),
    ("min", "float16", "tile"),
    ("min", "float32", "ordered"),
    ("min", "uint32", "shifted"),
]
CONVERTED = [
    ("add", "float16", "element", "float32"),
    ("add", "bfloat16", "tile", "float32"),
    ("add", "float32", "element", "float16"),
    ("max", "float16", "element", "float32"),
]


@same_kernel("pack")
@packed(map(probe, control.IDIOMS))
def test_idiom_means_what_it_does_in_python(gpu, probe, pack):
    check(gpu, probe, pack)


@same_kernel("pack")
@packed(
    sweep(atomics.combined, "op, dtype, form", ATOMICS)
    + sweep(atomics.combined, "op, dtype, form, source", CONVERTED)
    + sweep(atomics.previous_value, "op, dtype", [("add", "float32"), ("add", "float16")])
    + sweep(atomics.histogram, "dtype", ["int32", "float32"])
    + sweep(atomics.into_shared_memory, "dtype", ["float32", "float16"])
    + sweep(atomics.replicated_sums, "update", ["element", "tile"])
)
def test_atomic_applies_once(gpu, probe, pack):
    check(gpu, probe, pack)


@mutants(assigned_in_turn="wrong")
def test_loop_carries_two_values(gpu, mutant):
    check(gpu, probe(control.variables_assigned_together), mutant=mutant)
