"""Envs of the C++ headers and their toolkits, from stand-ins for both."""

import shutil

import pytest
from packaging.version import Version

from kernelgate.envs.names import parse_env_name
from kernelgate.errors import InputError, MachineError
from kernelgate.machine import capacity
from kernelgate.records import Identity, read_record
from kernelgate.toolchains import cutlass
from kernelgate.toolchains.nvcc import cache
from kernelgate.toolchains.nvcc.supply import supply
from support.cubins import cubin

VERSION_H = "#define CUTLASS_MAJOR {}\r\n#define CUTLASS_MINOR {}\r\n#define CUTLASS_PATCH {} \r\n"
USERS_TEST = """
from pathlib import Path
from kernelgate.testing import build_library
from kernelgate.toolchains.cutlass import headers

def test_a(gpu):
    gpu.build(build_library, Path("a.cu"), include=(headers(),))
"""


@pytest.fixture
def run(project, wheelhouse, toolkits):
    header = {"cutlass_library/source/include/cutlass/version.h": VERSION_H.format(3, 6, 0)}
    wheelhouse.add("nvidia-cutlass", "3.6.0.0", header, requires=["absent"])
    project.write(test_a=USERS_TEST)
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    (project.root / "a.cu").write_text("pass")
    (project.root / "kernel.cubin").write_bytes(cubin("sm_90a"))
    project.env["BUILT_KERNEL"] = str(project.root / "kernel.cubin")

    def run(env, *options):
        done = project.run(
            "kernelgate", "run", env, "--results", "out", *options, "--", "test_a.py"
        )
        assert "Traceback" not in done.stdout
        return done.returncode, read_record(project.root / "out" / f"{env}.jsonl")

    return run


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("cutlass-3.6-cuda12", "unknown factor 'cuda12'; known: cudaX.Y"),
        ("cutlass-3.6-cuda12.4-cuda13.0", "exclude each other"),
        ("cutlass-local", "needs --headers"),
    ],
)
def test_bad_names(name, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_env_name(name)


def test_a_folder_without_headers_is_refused(tmp_path):
    with pytest.raises(InputError, match="no CUTLASS checkout or include folder"):
        parse_env_name("cutlass-local", tmp_path)


def test_a_runner_with_a_copied_cache_needs_no_compiler(run, toolkits, project):
    toolkits.add("7.2")
    home = toolkits.add("7.1", on_path=False)
    project.env["CUDA_PATH"] = str(home)
    for _ in ("with the toolkit", "without"):
        code, record = run("cutlass-3.6-cuda7.1")
        assert (code, [case.outcome for case in record.cases]) == (0, ["compiled"])
        assert record.run.toolchain == Identity("cutlass", "3.6.0", "cuda7.1")
        assert record.run.cuda_toolkit == "7.1.7"
        shutil.rmtree(home, ignore_errors=True)
    assert len(toolkits.calls) == 1

    (project.root / "a.cu").write_text("pass # changed")
    code, record = run("cutlass-3.6-cuda7.1")
    assert (code, [case.outcome for case in record.cases]) == (1, ["machine-error"])
    assert "the build cache lacks" in record.cases[0].message


def test_an_edited_checkout_is_another_toolchain(run, toolkits, tmp_path):
    toolkits.add("7.1")
    folder = tmp_path / "my cutlass" / "include" / "cutlass"
    folder.mkdir(parents=True)
    (folder / "version.h").write_text(VERSION_H.format(4, 9, 1))
    before = run("cutlass-local", "--headers", folder.parents[1])[1].run.toolchain.version
    (folder / "new.h").touch()
    code, record = run("cutlass-local", "--headers", folder.parent)
    assert (code, len(toolkits.calls)) == (0, 2)
    assert record.run.toolchain.version != before
    assert Version(record.run.toolchain.version).public == Version(before).public == "4.9.1"


def test_a_release_without_a_wheel_comes_from_a_copied_cache(run, toolkits, tmp_path):
    toolkits.add("7.1")
    prefix = tmp_path / "copied" / "cutlass-4.3.5"
    (prefix / "include" / "cutlass").mkdir(parents=True)
    (prefix / "include" / "cutlass" / "version.h").write_text(VERSION_H.format(4, 3, 5))
    (prefix / "complete").touch()
    code, record = run("cutlass-4.3", "--cache", prefix.parent)
    assert (code, record.run.toolchain) == (0, Identity("cutlass", "4.3.5", "cuda7.1"))


def test_a_release_with_no_package_says_how_to_use_a_checkout(run, toolkits):
    toolkits.add("7.1")
    code, record = run("cutlass-4.9")
    assert code == 1
    assert "the tag v4.9.0" in record.broken.headline
    assert "cutlass-local with --headers" in record.broken.headline


@pytest.mark.usefixtures("toolkits")
def test_without_a_toolkit_the_error_says_how_to_get_one(tmp_path):
    with pytest.raises(MachineError, match=r"no CUDA toolkit 7\.1.*micromamba.*CUDA_HOME"):
        supply("7.1", tmp_path, cache.cache_folder(), print)


def test_micromamba_installs_a_toolkit_once(toolkits, tmp_path):
    home, said = toolkits.add("7.1", on_path=False), []
    toolkits.script(toolkits.bin / "micromamba", f'#!/bin/sh\ncp -r "{home}" "$5"\n')
    for _ in range(2):
        found = supply("7.1", tmp_path / "shared", cache.cache_folder(), said.append)
        assert (found.release, found.home) == ("7.1", str(tmp_path / "shared" / "cuda-7.1"))
    assert said == ["installing CUDA toolkit 7.1 from conda-forge"]


@pytest.mark.parametrize(
    ("version", "cuda", "needed"),
    [
        ("3.4.1", "13.0", False),
        ("3.5.1", "12.4", False),
        ("3.5.1", "13.0", True),
        ("3.5.1", "13.1", True),
        ("3.6.0", "13.0", False),
    ],
)
def test_only_what_needs_it_is_bridged(version, cuda, needed):
    assert bool(cutlass.bridge(Version(version), Version(cuda))) is needed


@pytest.mark.parametrize(("limit", "workers"), [("max", 8), (str(9 << 20), 2), ("1", 1)])
def test_workers_fit_a_containers_memory(monkeypatch, tmp_path, limit, workers):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    monkeypatch.setattr(capacity, "_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setattr(capacity, "_QUOTA", [])
    monkeypatch.setattr(capacity.os, "sched_getaffinity", lambda _: range(8))
    assert capacity.workers(4 << 20) == workers
