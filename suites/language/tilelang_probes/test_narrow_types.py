"""Every code of a narrow type converts exactly, at each vector width."""

from kernelgate.suites.language.tilelang_probes import casts
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import packed, probe, sweep
from kernelgate.testing import deadline, mutants, same_kernel

pytestmark = deadline("launch", 8)

E4M3, E5M2 = "float8_e4m3fn", "float8_e5m2"
# float32 to and from e4m3 are the twins of the mutants below.
WIDENED = [
    (E4M3, "float16"),
    (E4M3, "bfloat16"),
    (E5M2, "float32"),
    (E5M2, "float16"),
    ("float8_e8m0fnu", "float32"),
    ("float16", "float32"),
    ("bfloat16", "float32"),
    ("int8", "float16"),
    ("int8", "int32"),
    ("uint8", "bfloat16"),
    ("int16", "int64"),
]
NARROWED = [
    ("float32", E5M2),
    ("float16", E5M2),
    ("bfloat16", E4M3),
    ("float32", "float16"),
    ("float32", "bfloat16"),
    ("float64", "float16"),
]
ROUNDED = [("int32", "bfloat16"), ("int16", "float16"), ("int64", "float16")]


@same_kernel("pack")
@packed(
    sweep(casts.widen, "source, target", WIDENED)
    + sweep(casts.narrow, "source, target", NARROWED)
    + sweep(casts.round_integers, "source, target", ROUNDED)
    + sweep(casts.truncate, "source, target", [("float32", "int8"), ("bfloat16", "int32")])
    + sweep(casts.through_fp4, "width", [1, 2, 8])
    + [probe(casts.neighbouring_nibbles)]
)
def test_conversion_is_exact(gpu, probe, pack):
    check(gpu, probe, pack)


@mutants(subnormals_flushed="wrong")
def test_every_e4m3_code_widens(gpu, mutant):
    check(gpu, probe(casts.widen, source=E4M3, target="float32"), mutant=mutant)


@mutants(rounded_twice="wrong")
def test_float32_rounds_to_the_nearest_e4m3(gpu, mutant):
    check(gpu, probe(casts.narrow, source="float32", target=E4M3), mutant=mutant)
