"""How the TileLang suites save compile time: short headers, one host build, one nvcc."""

import ctypes
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from kernelgate.fixtures.tilelang_sharing import SharedNvcc, batches, blamed
from kernelgate.fixtures.tilelang_shortcuts import with_quick_stubs, with_short_gemm_header

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

OLD_SOURCE = "#include <tl_templates/cuda/gemm.h>\n"
HEADERS = {
    "tl_templates/cuda/gemm.h": "#define BUILDERS\nwhole",
    "tl_templates/cuda/intrin.h": "intrinsics",
    "tl_templates/cuda/cuda_fp8.h": "",
    "cute/int_tuple.hpp": "",
    "cute/underscore.hpp": "",
}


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


IN_TEMPLATE = """\
/include/mma.h(4): {}: static assertion failed
          detected during:
            instantiation of "void tl::run()" at line 4 of /include/mma.h
            instantiation of "void tl::mma_sync()" at line 7 of /a b/part12.cu
"""


@pytest.mark.parametrize(
    ("error", "parts"),
    [
        ('#line 1 "part1.cu"\npart0.cu(4): error: identifier "first" is undefined', {0}),
        ("/a b/part0.cu(4): warning #1-D: x\n/a b/part1.cu(7): error: y", {1}),
        (IN_TEMPLATE.format("error"), {12}),
        (IN_TEMPLATE.format("warning #2-D") + "part3.cu(4): error: y", {3}),
        ("nvcc fatal   : Unknown option", set()),
    ],
)
def test_an_error_names_its_parts(error, parts):
    assert blamed(error) == parts


def test_no_source_sees_a_header_or_a_macro_that_it_lacks():
    preambles = ["#include <a>\n#include <b>", "#include <a>", "#include <a>\n#include <c>"]
    both, a, other, macro = (f"{p}\n{kernel('')}" for p in [*preambles, "#include <a>\n#define X"])
    assert batches([both, a, other, macro, both]) == [[a, both, both], [other], [macro]]


@pytest.fixture
def share(monkeypatch):
    """Builds the kernels with these bodies. The stand-in's PTX is the source, and its cubin is the
    line that defines the entry. Gives each body's cubin or error, and what was compiled."""

    def assemble(command, **options):
        name = command[-4].removeprefix("--entries=")
        (line,) = (
            each for each in Path(command[-1]).read_text().split("\n") if f" {name}(" in each
        )
        if "too large" in line:
            raise subprocess.CalledProcessError(1, command)
        Path(command[-2]).write_text(line)

    monkeypatch.setattr(subprocess, "run", assemble)

    def share(*bodies):
        results, runs = {}, []

        def compile_cuda(source, form, arch, options):
            runs.append((form, source.count("__global__")))
            if "fatal" in source:
                raise RuntimeError("fatal")
            if bad := re.findall(r'"(part\d+\.cu)"\n.*rejected', source):
                raise RuntimeError(f"{bad[0]}(1): error: rejected")
            return source.encode()

        def build(body):
            options = ["--use_fast_math"] * ("fast" in body)
            try:
                if body == "unlowered":
                    raise ValueError(body)
                results[body] = nvcc(kernel(body), "cubin", ["-arch=sm_90a"], options=options)
            except Exception as error:
                results[body] = error
                raise

        nvcc = SharedNvcc([partial(build, b) for b in bodies[1:]], compile_cuda, compile_cuda, "")
        build(bodies[0])
        return {body for body, got in results.items() if got == kernel(body).encode()}, runs

    return share


def kernel(body):
    return f'extern "C" __global__ void __launch_bounds__(64, 1) main_kernel(int* x) {{ {body} }}'


@pytest.mark.parametrize(
    ("bodies", "built", "runs"),
    [
        (["a"], {"a"}, [("cubin", 1)]),
        (["a", "b", "c"], {"a", "b", "c"}, [("ptx", 3)]),
        (["a", "unlowered", "c"], {"a", "c"}, [("ptx", 2)]),
        (["a", "rejected", "c"], {"a", "c"}, [("ptx", 3), ("ptx", 2)]),
        (["a", "too large", "c"], {"a", "c"}, [("ptx", 3)]),
        (["a", "fast", "c"], {"a", "fast", "c"}, [("ptx", 2), ("ptx", 1)]),
        (["a", "fatal", "c"], {"a"}, [("ptx", 3), ("cubin", 1)]),
        (["rejected", "b"], {"rejected", "b"}, [("ptx", 2), ("ptx", 1), ("cubin", 1)]),
    ],
)
def test_each_build_gets_its_own_kernel_or_none(share, bodies, built, runs):
    assert share(*bodies) == (built, runs)
