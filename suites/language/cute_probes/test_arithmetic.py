"""Every operator on every type. What some version gets wrong has a case of its own."""

from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.language.cute_probes.arithmetic import OPERATORS, check_operators
from kernelgate.suites.language.cute_probes.refusals import NO_DIVMOD_OPTION
from kernelgate.suites.language.cute_probes.values import FLOATS, INTEGERS
from kernelgate.testing import cases

ALONE = [
    ("abs", "uint32", "scalar"),
    ("neg", "float32", "vector"),
    ("max_of_three", "int32", "vector"),
    ("floordiv_by_4", "int32", "vector"),
    # The default, unlike Python's `%`. A release that changes it changes users' results.
    ("truncated_mod", "int32", "scalar"),
    ("truncated_mod", "int64", "vector"),
]


def is_swept(name, dtype, form):
    alone = {
        "abs": dtype.startswith("uint"),
        "neg": form == "vector" and dtype in FLOATS,
        "max_of_three": form == "vector",
        "floordiv_by_4": (dtype, form) == ("int32", "vector"),
        "truncated_mod": True,
        "floored_mod": True,
    }
    return dtype in OPERATORS[name].types and not alone.get(name)


@cases("form", ["scalar", "vector"])
@cases("dtype", INTEGERS + FLOATS)
def test_operators(gpu, dtype, form):
    check_operators(gpu, dtype, form, tuple(n for n in OPERATORS if is_swept(n, dtype, form)))


@cases("name, dtype, form", ALONE)
def test_operator(gpu, name, dtype, form):
    check_operators(gpu, dtype, form, (name,))


@cases("form", ["scalar", "vector"])
def test_python_division_on_request(gpu, form):
    with allowing(NO_DIVMOD_OPTION):
        check_operators(
            gpu, "int32", form, ("floordiv", "floored_mod"), "--divmod-semantics=python"
        )
