"""Each operator on a vector gives a vector of the same type."""

from kernelgate.suites.language.cute_probes.values import dtype_of, limits, tensor
from kernelgate.suites.language.cute_probes.vector_types import OPERATORS, WIDTH, build
from kernelgate.testing import assert_exact, cases


def check(gpu, name, dtype, use):
    kernel = gpu.build(build, name, dtype, use)
    least, most = limits(dtype)
    values = [least + 1, 0, 1, 2, 7, most // 2, most // 2 + 1, most]
    out = gpu.output(WIDTH, dtype=dtype_of(dtype))
    gpu.launch(kernel, gpu.input(tensor(values, dtype)), out)
    want = [(OPERATORS[name](value, 1) - least) % (most - least + 1) + least for value in values]
    assert_exact(out, tensor([value >> (use == "halved") for value in want], dtype), name)


@cases("dtype", ["int16", "int32"])
@cases("name", OPERATORS)
def test_result_can_be_stored(gpu, name, dtype):
    check(gpu, name, dtype, "stored")


# test_arithmetic.py judges `abs` of an unsigned integer.
@cases("name", [name for name in OPERATORS if name != "abs"])
def test_result_stays_unsigned(gpu, name):
    check(gpu, name, "uint32", "halved")
