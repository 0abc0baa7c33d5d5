"""The canary: for each tool, a kernel with one planted bug that the tool must report.

Its report shows that the tool is attached, and that all earlier findings have reached the log.
"""

import functools
from ctypes import addressof, byref, c_size_t, c_uint64, c_void_p

from kernelgate.machine import driver
from kernelgate.records.model import Tool

NAME = "kernelgate_canary"

_PTX = """
.version 7.0
.target sm_75
.address_size 64
.visible .entry %s(.param .u64 unwritten)
{
    .shared .align 4 .b32 cell;
    .reg .b32 word;
    .reg .b64 at;
    ld.param.u64 at, [unwritten];
    mov.u32 word, %%tid.x;
    %s
    ret;
}
"""
#: The number of threads, and the faulty instruction.
_BUGS = {
    Tool.MEMCHECK: (1, "ld.volatile.global.u32 word, [at+4];"),
    Tool.INITCHECK: (1, "ld.volatile.global.u32 word, [at];"),
    Tool.RACECHECK: (64, "st.volatile.shared.u32 [cell], word;"),
    Tool.SYNCCHECK: (1, "add.u32 word, word, 2; bar.warp.sync word;"),
}


def launch(tool: Tool) -> None:
    """Run the canary after all earlier kernels. Raises RuntimeError if the driver refuses."""
    driver.call("cuCtxPushCurrent_v2", _context())
    try:
        driver.call("cuCtxSynchronize")
        function, memory = _load(tool)
        grid, block = (1, 1, 1), (_BUGS[tool][0], 1, 1)
        arguments = (c_void_p * 1)(addressof(memory))
        driver.call("cuLaunchKernel", function, *grid, *block, 0, None, arguments, None)
        driver.call("cuCtxSynchronize")
    finally:
        driver.call("cuCtxPopCurrent_v2", byref(c_void_p()))


def source(tool: Tool) -> str:
    return _PTX % (NAME, _BUGS[tool][1])


@functools.cache
def _context() -> c_void_p:
    context = c_void_p()
    driver.call("cuInit", 0)
    driver.call("cuDevicePrimaryCtxRetain", byref(context), 0)
    return context


@functools.cache
def _load(tool: Tool) -> tuple[c_void_p, c_uint64]:
    module, function, memory = c_void_p(), c_void_p(), c_uint64()
    driver.call("cuModuleLoadData", byref(module), source(tool).encode())
    driver.call("cuModuleGetFunction", byref(function), module, NAME.encode())
    driver.call("cuMemAlloc_v2", byref(memory), c_size_t(4))
    return function, memory
