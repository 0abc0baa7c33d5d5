"""The languages that programs are generated in, by the name of their toolchain."""

from kernelgate.fuzz.language import Language
from kernelgate.suites.generated.cute_source import CuTe
from kernelgate.suites.generated.cute_triggers import CUTE
from kernelgate.suites.generated.tilelang_source import TileLang
from kernelgate.suites.generated.tilelang_triggers import TILELANG
from kernelgate.suites.generated.triton_source import Triton
from kernelgate.suites.generated.triton_triggers import TRITON

LANGUAGES = {
    "triton": Language(Triton, TRITON),
    "tilelang": Language(TileLang, TILELANG),
    "cutlass-dsl": Language(CuTe, CUTE),
}

#: A digest of the first seeds' scripts. The generator lies outside this suite, so a test demands a
#: new value whenever a seed changes its meaning, and that marks the recorded results as older.
FINGERPRINT = "578967b9df9e2d27"
