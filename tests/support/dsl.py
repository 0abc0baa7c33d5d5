"""A stand-in for the CuTe DSL, with the classes that its hooks patch.

`compile(function)` gives a kernel that has real machine code, and whose launch calls the function.
"""

import base64

from support.cubins import SAMPLES

INIT = """
import types
__version__ = {version!r}
CUDA_VERSION = types.SimpleNamespace(major=12)
from cutlass.base_dsl.compiler import compile
from cutlass.base_dsl.export.external_binary_module import ExternalBinaryModule as load
def add(a, b): return compile(lambda: a + b)()
{code}
"""
COMPILER = """
import base64, gzip, types
from cutlass.base_dsl.jit_executor import JitCompiledFunction
CUBINS = {cubins!r}

class CompileCallable:
    def __call__(self, function=lambda: None, arch="sm_90a"):
        cubin = gzip.decompress(base64.b64decode(CUBINS[arch])) if arch else b""
        operation = types.SimpleNamespace(
            write_bytecode=lambda file: file.write(cubin), get_asm=lambda **_: "")
        return JitCompiledFunction(types.SimpleNamespace(operation=operation), function, cubin)

compile = CompileCallable()
"""
EXECUTOR = """
class ExecutionArgs:
    def generate_execution_args(self, args, kwargs): return list(args), []

class JitExecutor:
    def __init__(self, function): self.function = function
    def run_compiled_program(self, args): return self.function(*args)

class JitCompiledFunction:
    def __init__(self, ir_module, function, cubin):
        self.ir_module, self.function, self.cubin = ir_module, function, cubin
        self.kernel_info = bool(cubin)
    def dump_to_object(self, function_prefix): return b"host code" + self.cubin
    def to(self): return JitExecutor(self.function)
    def __call__(self, *args): return self.to().run_compiled_program(args)
"""
FFI = """
class TVMFFIJitCompiledFunctionBase:
    def export_to_c(self, object_file_path): pass

class TVMFFIJitCompiledFunction(TVMFFIJitCompiledFunctionBase):
    def __call__(self): pass
"""
HARDWARE = """
class HardwareInfo:
    def __init__(self): pass
    get_device_multiprocessor_count = get_l2_cache_size_in_bytes = lambda self: 1 / 0
    get_max_active_clusters = lambda self, cluster_size: 1 / 0
"""
RUNTIME = """
def get_device_attribute(attribute, device_id=0): 1 / 0
def get_compute_capability_major_minor(device_id=0): return None, None
"""
EXTERNAL = """
class Function:
    __slots__ = ("handle",)
    def __move_handle_from__(self, other): self.handle = other.handle
    def __call__(self): return self.handle

class ExternalBinaryModule:
    def __init__(self, file_path): pass
    def __getattr__(self, name):
        function = Function()
        function.handle = name
        return function
"""


def dsl_files(version, code=""):
    cubins = {
        arch: base64.b64encode((SAMPLES / f"{arch}.cubin.gz").read_bytes())
        for arch in ("sm_90a", "sm_80")
    }
    return {
        "cutlass/__init__.py": INIT.format(version=version, code=code),
        "cutlass/cute/__init__.py": "",
        "cutlass/cute/runtime.py": "class _Tensor:\n    def __init__(self): pass",
        "cutlass/utils/hardware_info.py": HARDWARE,
        "cutlass/base_dsl/compiler.py": COMPILER.format(cubins=cubins),
        "cutlass/base_dsl/dsl.py": "class BaseDSL:\n    generate_mlir_function_types = print",
        "cutlass/base_dsl/runtime/cuda.py": RUNTIME,
        "cutlass/base_dsl/jit_executor.py": EXECUTOR,
        "cutlass/base_dsl/export/external_binary_module.py": EXTERNAL,
        "cutlass/cutlass_dsl/tvm_ffi_provider.py": FFI,
    }


def write_dsl(folder, version="4.7.0", code=""):
    for name, text in dsl_files(version, code).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
