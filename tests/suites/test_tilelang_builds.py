"""How the TileLang suites save compile time: short headers, one host build, and packs."""

import ctypes
import shutil
import subprocess

import pytest

from kernelgate.fixtures.tilelang_shortcuts import with_quick_stubs, with_short_gemm_header
from kernelgate.suites.language.tilelang_probes.rejections import blamed, build_accepted

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

OLD_SOURCE = "#include <tl_templates/cuda/gemm.h>\n"
HEADERS = {
    "tl_templates/cuda/gemm.h": "#define BUILDERS\nwhole",
    "tl_templates/cuda/intrin.h": "intrinsics",
    "tl_templates/cuda/cuda_fp8.h": "",
    "cute/int_tuple.hpp": "",
    "cute/underscore.hpp": "",
}
SOURCE = """\
extern "C" __global__ void main_kernel(float* x);
extern "C" __global__ void main_kernel_1(float* x);
extern "C" __global__ void __launch_bounds__(64, 1) main_kernel(float* x) {
  first(x);
}
extern "C" __global__ void __launch_bounds__(64, 1) main_kernel_1(float* x) {
  second(x);
}
"""


@pytest.fixture
def preprocess(tmp_path):
    """A real preprocessor in nvcc's place, with the number of its runs."""
    for name, text in HEADERS.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def preprocess(source):
        runs = []

        def compile_cuda(code, target_format, options):
            command = ["cc", "-E", "-P", *options, "-"]
            runs.append(subprocess.run(command, input=code, capture_output=True, text=True))
            if runs[-1].returncode:
                raise RuntimeError(runs[-1].stderr)
            return runs[-1].stdout.split()

        short = with_short_gemm_header(compile_cuda)
        return short(source, "cubin", options=[f"-I{tmp_path}"]), len(runs)

    return preprocess


@needs_cc
def test_an_old_kernel_gets_the_short_header(preprocess):
    assert preprocess(OLD_SOURCE) == (["intrinsics"], 1)


@needs_cc
def test_a_kernel_that_needs_the_whole_header_gets_it(preprocess):
    assert preprocess(OLD_SOURCE + "#ifndef BUILDERS\n#error\n#endif") == (["whole"], 2)


@needs_cc
def test_an_error_comes_from_the_whole_header(preprocess):
    with pytest.raises(RuntimeError, match="with builders"):
        preprocess(OLD_SOURCE + "#ifdef BUILDERS\n#error with builders\n#else\n#error\n#endif")


def test_a_kernel_without_the_header_is_compiled_as_it_is():
    short = with_short_gemm_header(lambda code, options: options)
    assert short("#include <tl_templates/cuda/copy.h>", options=["-Ia"]) == ["-Ia"]


@needs_cc
def test_a_stub_is_built_once_and_holds_the_same_bytes(tmp_path):
    commands = []

    def create_shared(output, objects):
        commands.append(["cc", "-shared", "-fPIC", "-o", output, *objects])
        subprocess.run(commands[-1], check=True)

    create, numbers = (
        with_quick_stubs(create_shared),
        ",\n".join(map("0x{:02x}".format, range(256))),
    )
    for name in ("first", "second"):
        source, library = tmp_path / f"{name}.c", tmp_path / f"{name}.so"
        source.write_text(f"const unsigned char library_bin[256] = {{\n{numbers}\n}};")
        create(str(library), [str(source)])
        held = (ctypes.c_ubyte * 256).in_dll(ctypes.CDLL(library), "library_bin")
        assert list(held) == list(range(256))
    assert len(commands) == 1
    assert "0x" not in (tmp_path / "first.c").read_text()


def nvcc_error(output):
    return f"{SOURCE}\nCompilation error:\n{output}\n1 error detected in the compilation"


IN_TEMPLATE = """\
/include/mma.h(4): {}: static assertion failed
          detected during:
            instantiation of "void tl::run()" at line 4 of /include/mma.h
            instantiation of "void tl::mma_sync()" at line 7 of /tmp/a b/tvm_kernels.cu
"""


@pytest.mark.parametrize(
    ("error", "kernels"),
    [
        (nvcc_error('/tmp/tvm_kernels.cu(4): error: identifier "first" is undefined'), {0}),
        (nvcc_error("/a b/tvm_kernels.cu(4): warning #1-D: x\n/a b/k.cu(7): error: y"), {1}),
        (nvcc_error(IN_TEMPLATE.format("error")), {1}),
        (nvcc_error(IN_TEMPLATE.format("warning #2-D") + "k.cu(4): error: y"), {0}),
        (nvcc_error("ptxas error   : Entry function uses too much shared data"), set()),
        ("Check failed: no available layout found", set()),
    ],
)
def test_an_error_names_its_kernels(error, kernels):
    assert blamed(error) == kernels


class Compiler:
    """Fails to lower the members `unlowered`, and nvcc rejects the second kernel if `rejected`."""

    def __init__(self, note, unlowered=(), rejected=()):
        self.note, self.unlowered, self.rejected = note, unlowered, rejected
        self.builds, self.lowered = [], []

    def build(self, members):
        self.builds.append(members)
        if set(members) & set(self.unlowered):
            raise ValueError("no available layout found")
        if members[1] in self.rejected:
            raise RuntimeError(nvcc_error("k.cu(7): error: y"))
        return members

    def fits(self, member):
        self.lowered.append(member)
        return member not in self.unlowered

    def run(self, count, **options):
        return build_accepted(count, self.build, self.fits, self.note, **options)


@pytest.mark.parametrize(
    ("faults", "screen", "builds", "lowered"),
    [
        ({}, False, [[0, 1, 2, 3]], 0),
        ({"rejected": [1]}, False, [[0, 1, 2, 3], [0, 2, 3]], 0),
        ({"unlowered": [0]}, False, [[0, 1, 2, 3], [1, 2, 3]], 4),
        ({"unlowered": [0], "rejected": [2]}, False, [[0, 1, 2, 3], [1, 2, 3], [1, 3]], 4),
        ({"unlowered": [0]}, True, [[1, 2, 3]], 4),
    ],
)
def test_a_pack_is_searched_once(tmp_path, faults, screen, builds, lowered):
    first, second = (Compiler(tmp_path / "packs" / "note", **faults) for _ in range(2))
    assert first.run(4, screen=screen) == second.run(4, screen=screen) == builds[-1]
    assert (first.builds, len(first.lowered)) == (builds, lowered)
    assert (second.builds, second.lowered) == (builds[-1:], [])


def test_a_screened_pack_is_not_screened_again(tmp_path):
    compiler = Compiler(tmp_path / "note")
    assert compiler.run(2, screen=True) == compiler.run(2, screen=True) == [0, 1]
    assert compiler.lowered == [0, 1]


def test_one_member_is_no_pack(tmp_path):
    assert Compiler(tmp_path / "note", rejected=[1]).run(2) is None


def test_a_pack_that_fails_for_no_member_is_given_up(tmp_path):
    def build(members):
        raise RuntimeError("bad TMA descriptor")

    with pytest.warns(UserWarning, match="bad TMA descriptor"):
        assert build_accepted(3, build, lambda member: True, tmp_path / "note") is None
