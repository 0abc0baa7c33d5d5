"""What a record says of each toolchain's part in a case."""

import shutil
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from kernelgate.records import Identity, read_record
from kernelgate.records.model import Usage
from kernelgate.toolchains import TOOLCHAINS
from support.cubins import cubin
from support.dsl import write_dsl

CASES = """
import multiprocessing, pathlib, subprocess, sys, pytest, cutlass
from concurrent.futures import ProcessPoolExecutor

def python(code): subprocess.run([sys.executable, "-c", f"import cutlass; {code}"], check=True)

@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool

def test_nothing(): pass
def test_host_code(): cutlass.compile(arch=None)()
def test_build(): cutlass.compile()
def test_launch(): cutlass.add(2, 2)
def test_executor(): cutlass.compile().to().run_compiled_program([])
def test_failed_launch():
    with pytest.raises(ZeroDivisionError): cutlass.compile(lambda: 1 / 0)()
def test_subprocess_build(): python("cutlass.compile()")
def test_subprocess_launch(): python("cutlass.add(2, 2)")
@pytest.mark.parametrize("turn", "ab")
def test_pool(pool, turn): assert pool.submit(cutlass.add, 2, 2).result() == 4
def test_after_the_pool(pool): pass
def test_fork():
    process = multiprocessing.get_context("fork").Process(target=cutlass.add, args=(2, 2))
    process.start()
    process.join()
def test_disk_cache(tmp_path):
    (tmp_path / "kernel.o").write_bytes(cutlass.compile().cubin)
    assert cutlass.load(str(tmp_path / "kernel.o")).entry() == "entry"
"""


def summary(record, toolchain):
    def word(usage):
        return "launched" if usage.launched else "built" if usage.kernels else None

    usages = {c.id.rpartition("::")[2]: (c.toolchains or {}).get(toolchain) for c in record.cases}
    return {name: word(usage or Usage()) for name, usage in usages.items()}


@pytest.fixture
def in_env(project, wheelhouse):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def run(*args):
        options = ("-o", "kernelgate_preload=", *args)
        done = project.run("kernelgate", "run", "cutlass-dsl-4.7.0", "--", *options)
        return done, read_record(project.root / "reports/local/cutlass-dsl-4.7.0.jsonl")

    return run


FREES = """
import gc, weakref, cutlass

class Tensor: pass

def operation(tensor): cutlass.compile(lambda: 1)()

def test_freed_after_its_last_use():
    gc.disable()
    left = weakref.ref(tensor := Tensor())
    operation(tensor)
    del tensor
    assert left() is None

def test_keeps_its_own_locals(tensor=1):
    settings = locals()
    cutlass.compile(lambda: 2)()
    assert settings["tensor"] == 1
"""


def test_a_compile_keeps_none_of_the_callers_objects_alive(project, wheelhouse, in_env):
    wheelhouse.add_dsl("4.7.0", builds=False)
    project.write(test_a=FREES)
    done, record = in_env("test_a.py")
    assert [case.outcome for case in record.cases] == ["passed"] * 2, done.stdout


def test_kernels_are_seen_in_every_process_of_a_case(project, wheelhouse, in_env):
    wheelhouse.add_dsl("4.7.0", builds=False)
    project.write(test_a=CASES)
    done, record = in_env("test_a.py")
    assert done.returncode == 0
    assert summary(record, "cutlass-dsl") == {
        "test_nothing": None,
        "test_host_code": None,
        "test_build": "built",
        "test_launch": "launched",
        "test_executor": "launched",
        "test_failed_launch": "built",
        "test_subprocess_build": "built",
        "test_subprocess_launch": "launched",
        "test_pool[a]": "launched",
        "test_pool[b]": "launched",
        "test_after_the_pool": None,
        "test_fork": "launched",
        "test_disk_cache": "launched",
    }
    done, _ = in_env("test_a.py", "-k", "nothing or host_code")
    assert (done.returncode, "pass --no-kernels" in done.stdout) == (1, True)
    args = ("--no-kernels", "--", "test_a.py::test_nothing", "-o", "kernelgate_preload=")
    assert project.run("kernelgate", "run", "cutlass-dsl-4.7.0", *args).returncode == 0


def test_a_file_that_another_compiler_wrote_is_no_evidence(project, wheelhouse, in_env):
    wheelhouse.add_dsl("4.7.0", builds=False)
    (project.root / "old.o").write_bytes(cubin("sm_80"))
    project.write(test_a="import cutlass\ndef test_a(): cutlass.load('old.o').entry()")
    done, record = in_env("test_a.py")
    assert done.returncode == 1
    assert record.cases[0].toolchains == {"cutlass-dsl": Usage(prebuilt=True)}


def test_a_copy_is_not_the_pin_however_it_got_on_the_path(project, wheelhouse, in_env):
    """All copies have the pin's version and files."""
    wheel = wheelhouse.add_dsl("4.7.0")
    ZipFile(wheel).extractall(project.root / "with_metadata")
    project.write(
        test_a="import cutlass\ndef test_a(): pass",
        test_inside="""
        import pathlib, shutil, site, sys
        def test_a():
            inside = pathlib.Path(site.getsitepackages()[0], "library", "vendor")
            shutil.copytree("with_metadata/cutlass", inside / "cutlass", dirs_exist_ok=True)
            sys.path.insert(0, str(inside))
            import cutlass
        """,
        test_child="""
        import cutlass, subprocess, sys
        def test_a(): subprocess.run([sys.executable, "-c", "import cutlass"], cwd="with_metadata")
        """,
    )
    for args, folder in [
        (["test_a.py"], None),
        (["test_a.py", "-o", "pythonpath=with_metadata"], "./with_metadata/cutlass"),
        (["test_child.py"], "./cutlass"),
        (["test_inside.py"], "library/vendor/cutlass"),
    ]:
        done, record = in_env(*args)
        assert record.cases[0].toolchains["cutlass-dsl"].imported_from == folder
        assert (done.returncode, "not the pinned copy" in done.stdout) == (bool(folder),) * 2


def test_a_hook_whose_target_is_gone_is_recorded(project):
    write_dsl(project.root)
    project.write(test_a="import cutlass\ndef test_a(): cutlass.add(2, 2)")
    project.pytest()
    assert project.case("test_a").toolchains["cutlass-dsl"].unhooked == ()
    (project.root / "cutlass/cutlass_dsl/tvm_ffi_provider.py").unlink()
    module = project.root / "cutlass/base_dsl/jit_executor.py"
    module.write_text(module.read_text().replace("run_compiled_program", "renamed"))
    done = project.pytest()
    usage = project.case("test_a").toolchains["cutlass-dsl"]
    assert usage.unhooked == ("launches", "launches through tvm-ffi", "exports through tvm-ffi")
    assert not usage.launched
    assert "cannot see launches in this version of cutlass-dsl" in done.stdout


def test_the_build_of_a_torch_extension_is_the_compile_phase(project):
    project.write(
        torch__utils__cpp_extension="import time\ndef load_inline(): time.sleep(3); 1 / 0",
        test_a="from torch.utils import cpp_extension\ndef test_a(): cpp_extension.load_inline()",
    )
    (project.root / "torch/__init__.py").touch()
    project.pytest("--kernelgate-deadline=2")
    assert project.case("test_a").outcome == "compile-error"


NATIVE = """
import ctypes, importlib.util, pathlib, subprocess, sysconfig

def nvcc(source, output, *flags):
    subprocess.run(["nvcc", "-Xcompiler=-fPIC", source, "-o", output, *flags], check=True)

def test_build(): nvcc("a.cu", "a.so", "-shared", "-DPINNED", "-I", sysconfig.get_path("include"))
def test_ctypes(): assert ctypes.CDLL("./a.so").run(1) == 2
def test_module():
    spec = importlib.util.spec_from_file_location("a", "./a.so")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert module.call(1) == 2
def test_other_headers():
    nvcc("a.cu", "b.so", "-shared")
    assert ctypes.CDLL("./b.so").run(1) == 2
"""
SOURCE = """
__global__ void kernel(float* x) { x[0] = 1; }
extern "C" int run(int n) { if (n < 0) kernel<<<1, 1>>>(nullptr); return n + 1; }
#ifdef PINNED
#include <Python.h>
#include <cutlass/cutlass.h>
static PyObject* call(PyObject*, PyObject* n) { return PyLong_FromLong(run(PyLong_AsLong(n))); }
static PyMethodDef methods[] = {{"call", call, METH_O}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "a", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_a() { return PyModule_Create(&module); }
#endif
"""


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.skipif(not Path(sys.prefix, "pyvenv.cfg").exists(), reason="needs a virtual env")
def test_native_code_counts_only_if_it_has_the_pinned_headers(project, tmp_path):
    header = tmp_path / "cutlass_library/source/include/cutlass/cutlass.h"
    header.parent.mkdir(parents=True)
    header.touch()
    pinned = Identity("cutlass", "4.2.0", "cuda13.0")
    project.env |= TOOLCHAINS["cutlass"].site_environment(tmp_path, pinned)
    project.write(test_a=NATIVE)
    (project.root / "a.cu").write_text(SOURCE)
    assert project.pytest().returncode == 0
    assert summary(project.record, "cutlass") == {
        "test_build": "built",
        "test_ctypes": "launched",
        "test_module": "launched",
        "test_other_headers": None,
    }
    other = Identity("cutlass", "4.3.0", "cuda13.0")
    project.env |= TOOLCHAINS["cutlass"].site_environment(tmp_path, other)
    assert project.pytest("-k", "ctypes").returncode == 0
    assert summary(project.record, "cutlass") == {"test_ctypes": None}
