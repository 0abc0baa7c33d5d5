"""What one process compiles or tunes, another must load from disk and run."""

from pathlib import Path

import pytest
import torch
from tilelang.autotuner import AutoTuner

from kernelgate.fixtures.tilelang_targets import lower
from kernelgate.suites.amd_flash_attention import saving
from kernelgate.suites.amd_flash_attention.grids import ORDINARY
from kernelgate.suites.amd_flash_attention.kernel import flash_attention
from kernelgate.suites.amd_flash_attention.launching import check
from kernelgate.suites.amd_flash_attention.saving import SAVED
from kernelgate.testing import assert_exact, cases, for_arch, lowered


@pytest.fixture
def reload(gpu, tmp_path, monkeypatch):
    """Builds in a new process, into an empty cache, then asks for the same kernel in this one."""
    monkeypatch.setenv("TILELANG_CACHE_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)  # The tuner writes its log here.
    if isinstance(vars(AutoTuner).get("cache_dir"), Path):  # Up to 0.1.8 the import fixes it.
        monkeypatch.setattr(AutoTuner, "cache_dir", tmp_path / "autotuner")

    def save_and_load(builder, backend=None):
        args = [backend] if backend else []
        saved = gpu.build(saving.save_in_new_process, tmp_path, builder, gpu.target.arch, *args)
        kernel = gpu.build(builder, gpu.target.arch, *args)
        assert backend in (None, kernel.execution_backend), f"built for {kernel.execution_backend}"
        assert kernel.artifact is None, "the kernel was compiled again, not loaded"
        assert saving.describe(kernel) == saved
        return kernel

    return save_and_load


def stop_without_gpu(gpu, why):
    if not gpu.target.runs:
        lower(flash_attention(SAVED, fixed=ORDINARY), gpu.target.arch, SAVED.pass_configs)
        lowered(f"{why} needs the GPU")


@cases("backend", ["tvm_ffi", "cython", "nvrtc"])
def test_cached_kernel_reloads(gpu, reload, backend):
    if backend == "nvrtc" and not gpu.target.capability:
        pytest.skip("NVRTC compiles for NVIDIA's GPUs only")
    if backend != "tvm_ffi":
        stop_without_gpu(gpu, f"loading a {backend} kernel")
    if backend == "nvrtc":
        pytest.importorskip("cuda.bindings")
    check(gpu, reload(saving.attention, backend), SAVED, ORDINARY, fixed=True)


@cases("backend", ["tvm_ffi", "cython"])
def test_tuned_kernel_reloads(gpu, reload, backend):
    """A second tuning would measure another latency, so an equal one came from the disk."""
    stop_without_gpu(gpu, "tuning")
    kernel = reload(saving.tuned, backend)
    assert kernel.config in saving.TUNING_SPACE
    check(gpu, kernel, SAVED, ORDINARY, fixed=True)


@for_arch("cpu")
def test_reloaded_cython_kernel_has_its_source(gpu, reload):
    """Saving a tuned kernel reads it, and the tuner takes its kernels from the cache."""
    kernel = reload(saving.doubling)
    assert "doubling" in kernel.kernel_source
    x = torch.randn(saving.DOUBLED)
    y = gpu.output(saving.DOUBLED)
    gpu.launch(kernel, gpu.input(x), y)
    assert_exact(y, 2 * x)
