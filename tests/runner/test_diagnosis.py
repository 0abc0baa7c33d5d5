import errno

import pytest

from kernelgate.case.phases import phase
from kernelgate.runner.isolation.diagnosis import diagnose


class DSLBaseError(Exception):
    pass


class DSLCudaRuntimeError(DSLBaseError):
    pass


@pytest.mark.parametrize(
    ("error", "during", "outcome"),
    [
        (AssertionError("1 != 2"), "launch", "wrong"),
        (AssertionError("'CUDA out of memory' not in log"), "launch", "wrong"),
        (ExceptionGroup("two", [AssertionError(), KeyError()]), "launch", "wrong"),
        (AssertionError("bad tile"), "compile", "compile-error"),
        (DSLBaseError("cannot trace"), "launch", "compile-error"),
        (DSLCudaRuntimeError("CUDA_ERROR_INVALID_VALUE"), "launch", "error"),
        (DSLCudaRuntimeError("CUDA_ERROR_ILLEGAL_ADDRESS"), "launch", "fault"),
        (RuntimeError("CUDA error: misaligned address"), "launch", "fault"),
        (RuntimeError("CUDA error: unspecified launch failure"), "launch", "fault"),
        (RuntimeError("ptxas: illegal instruction operand"), "compile", "compile-error"),
        (AttributeError("no attribute 'ThrMma'"), "import", "import-error"),
        (ModuleNotFoundError("triton"), "compile", "import-error"),
        (RuntimeError("CUDA out of memory. Tried to allocate"), "launch", "machine-error"),
        (RuntimeError("CUDA error: out of memory"), "launch", "machine-error"),
        (DSLCudaRuntimeError("CUDA_ERROR_OUT_OF_MEMORY"), "compile", "machine-error"),
        (RuntimeError("CUBLAS_STATUS_ALLOC_FAILED"), "launch", "machine-error"),
        (
            RuntimeError("nvcc error : 'cicc' died due to signal 9 (Kill"),
            "compile",
            "machine-error",
        ),
        (RuntimeError("nvcc error : 'cicc' died due to signal 11"), "compile", "compile-error"),
        (RuntimeError("Compilation error:\nKilled\n"), "compile", "machine-error"),
        (RuntimeError("k.cu(3): error: too much shared memory"), "compile", "compile-error"),
        (OSError(errno.ENOSPC, "full"), "compile", "machine-error"),
        (AssertionError("Torch not compiled with CUDA enabled"), "launch", "machine-error"),
        (KeyError("x"), "launch", "error"),
    ],
    ids=str,
)
def test_outcome_of_an_exception(error, during, outcome):
    with pytest.raises(type(error)), phase(during):
        raise error
    assert diagnose("a", error, "call").outcome == outcome


def test_the_cause_is_on_the_first_line():
    assert diagnose("a", DSLBaseError("\nno such op\nhint"), "call").headline.endswith("no such op")


def test_a_compilers_diagnostic_comes_before_its_source():
    error = RuntimeError("#include <a.h>\nk.cu(3): warning: old\nk.cu(48): error: no tma_load")
    assert diagnose("a", error, "call").headline == "k.cu(48): error: no tma_load"
