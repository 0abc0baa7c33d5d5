"""Kernels that one process saves to TileLang's disk cache, for another to load."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tilelang.language as T
from tilelang.autotuner import AutoTuner

from kernelgate.fixtures.tilelang_targets import compile_whole, tvm_target
from kernelgate.suites.amd_flash_attention.grids import ORDINARY
from kernelgate.suites.amd_flash_attention.kernel import flash_attention
from kernelgate.suites.amd_flash_attention.variants import Tiling, Variant
from kernelgate.testing import Target

#: No other case builds it, so it is in no process's memory cache.
SAVED = Variant(Tiling(64, 32, 128, stages=0), causal=True)
TUNING_SPACE = [{"block_n": 32}, {"block_n": 64}]
DOUBLED = 64


def attention(arch: str, backend: str) -> Any:
    """Of a fixed shape, as in the report: the older NVRTC backends take no scalar argument."""
    options = {"execution_backend": backend, "pass_configs": SAVED.pass_configs}
    return compile_whole(flash_attention(SAVED, fixed=ORDINARY), Target(arch, runs=True), **options)


def doubling(arch: str) -> Any:
    """Small enough for every version's CPU target."""

    @T.prim_func
    def doubling_kernel(
        X: T.Tensor((DOUBLED,), "float32"),
        Y: T.Tensor((DOUBLED,), "float32"),
    ) -> None:
        for i in T.serial(DOUBLED):
            Y[i] = 2 * X[i]

    return compile_whole(doubling_kernel, Target(arch, runs=True))


def candidate(block_n: int) -> Any:
    """The tuner can supply inputs only for a fixed shape."""
    return flash_attention(Variant(Tiling(64, block_n, 128, stages=0), causal=True), fixed=ORDINARY)


def tuned(arch: str, backend: str) -> Any:
    tuner = AutoTuner.from_kernel(candidate, TUNING_SPACE).set_compile_args(
        target=tvm_target(arch), execution_backend=backend, pass_configs=SAVED.pass_configs
    )
    return tuner.run(warmup=1, rep=2).kernel


def describe(kernel: Any) -> dict[str, Any]:
    """What a reload must bring back. Only a tuned kernel has a latency."""
    source = kernel.get_kernel_source()
    return {"source": source, "config": kernel.config, "latency": kernel.latency}


def save_in_new_process(folder: Path, builder: Callable[..., Any], *args: str) -> Any:
    """Call one of this module's builders, and give `describe` of its kernel."""
    report = folder / "saved.json"
    command = [sys.executable, "-m", __name__, str(report), builder.__name__, *args]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        raise RuntimeError(f"saving ended with {done.returncode}: {last}\n{done.stderr[-2000:]}")
    return json.loads(report.read_text())


if __name__ == "__main__":
    path, name, *arguments = sys.argv[1:]
    Path(path).write_text(json.dumps(describe(globals()[name](*arguments))))
