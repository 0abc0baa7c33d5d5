"""The languages that programs are generated in, by the name of their toolchain."""

from kernelgate.fuzz.language import Language
from kernelgate.suites.generated import triggers
from kernelgate.suites.generated.cute_source import CuTe
from kernelgate.suites.generated.tilelang_source import TileLang
from kernelgate.suites.generated.triton_source import Triton

LANGUAGES = {
    "triton": Language(Triton, triggers.TRITON),
    "tilelang": Language(TileLang, triggers.TILELANG),
    "cutlass-dsl": Language(CuTe, triggers.CUTE),
}

#: A digest of the first seeds' scripts. The generator lies outside this suite, so a test demands a
#: new value whenever a seed changes its meaning, and that marks the recorded results as older.
FINGERPRINT = "20cf1f6425b66682"
