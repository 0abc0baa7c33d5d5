"""The build cache, with a stand-in nvcc that runs its source as Python."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernelgate.errors import MachineError
from kernelgate.toolchains.nvcc import cache, diagnostics
from kernelgate.toolchains.nvcc.library import BuildError, build_library
from support.project import eventually

LOG = """\
a.cu(3): warning #177-D: variable "error" was declared but never referenced
include/cute/int.hpp(9): error: static assertion failed with "no smem"
          detected during instantiation of class "Tree" at line 80 of a.cu
a.cu(81): error: incomplete type is not allowed
2 errors detected in the compilation of "a.cu".
"""


@pytest.fixture
def source(project, toolkits):
    toolkits.add("7.1")
    path = project.root / "a.cu"
    path.write_text("pass")
    return path


def test_each_ingredient_is_in_the_key(source, toolkits, tmp_path):
    header, include = tmp_path / "a.cuh", tmp_path / "include"
    (include / "deep").mkdir(parents=True)
    header.write_text("1")
    (include / "deep" / "b.h").write_text("1")
    defines = {"TILE": 64}

    def build():
        cache.tree_digest.cache_clear()
        return build_library(source, beside=[header], include=[include], defines=defines).path

    changes = [
        lambda: None,
        lambda: source.write_text("pass # changed"),
        lambda: header.write_text("2"),
        lambda: (include / "deep" / "b.h").write_text("2"),
        lambda: (include / "deep" / "b.h").rename(include / "b.h"),
        lambda: defines.update(TILE=128),
        lambda: toolkits.add("7.2"),
        lambda: (toolkits.script(toolkits.bin / "g++", "#!/bin/sh\necho 2"), toolkits.add("7.2")),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert build() == build()
        assert len(toolkits.calls) == count


def test_flags_from_the_environment_do_not_reach_a_build(source, monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-G")
    source.write_text("assert 'NVCC_APPEND_FLAGS' not in os.environ")
    assert build_library(source).path.read_text().startswith("built")


def test_concurrent_writers_build_once(source, toolkits):
    source.write_text("time.sleep(0.3)")
    with ThreadPoolExecutor(6) as pool:
        texts = set(pool.map(lambda _: build_library(source).path.read_text(), range(6)))
    assert (texts, len(toolkits.calls)) == ({"built by 7.1 from time.sleep(0.3)"}, 1)


def test_a_killed_writer_leaves_nothing_that_counts(source, project, toolkits):
    hold = project.root / "hold"
    hold.touch()
    source.write_text(f"time.sleep(50 * os.path.exists({str(hold)!r}))")
    project.write(
        writer="""
        from pathlib import Path
        from kernelgate.toolchains.nvcc.library import build_library
        build_library(Path("a.cu"))
        """
    )
    with project.start("writer") as writer:
        assert eventually(lambda: list(cache.cache_folder().rglob("library.so")))
        os.killpg(writer.pid, signal.SIGKILL)
    hold.unlink()
    assert build_library(source).path.read_text().startswith("built")
    assert len(toolkits.calls) == 2
    assert not list(cache.cache_folder().rglob("*.partial"))


def test_a_library_that_was_cut_short_is_built_again(source):
    build_library(source).path.write_text("buil")
    assert build_library(source).path.read_text() == "built by 7.1 from pass"


def test_a_copy_of_the_cache_serves_sources_in_another_place(
    source, toolkits, tmp_path, monkeypatch
):
    build_library(source)
    monkeypatch.setenv(cache.VARIABLE, str(shutil.move(cache.cache_folder(), tmp_path / "copy")))
    assert build_library(source.rename(tmp_path / "a.cu")).path.is_relative_to(tmp_path / "copy")
    assert len(toolkits.calls) == 1


def test_a_compile_error_is_its_first_diagnostic_with_the_log_kept(source, toolkits):
    source.write_text(f"sys.exit({LOG!r})")
    for _ in range(2):
        with pytest.raises(BuildError) as raised:
            build_library(source)
    first, second = str(raised.value).splitlines()
    assert first == 'include/cute/int.hpp(9): error: static assertion failed with "no smem"'
    (log,) = cache.cache_folder().rglob("*.log")
    assert second.endswith(str(log))
    assert LOG in log.read_text()
    assert len(toolkits.calls) == 1


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ("sys.exit(\"nvcc error   : 'cicc' died due to signal 9 (Kill signal)\")", MachineError),
        ("sys.exit('a.cu:1:1: fatal error: error writing: No space left on device')", MachineError),
        (
            "sys.exit('host_config.h:143:2: error: #error -- unsupported GNU version!')",
            MachineError,
        ),
        ("os.kill(os.getpid(), 9)", MachineError),
        ("sys.exit('Segmentation fault')", BuildError),
    ],
)
def test_what_is_no_verdict_on_the_source_is_not_cached(source, toolkits, ending, error):
    source.write_text(ending)
    for _ in range(2):
        with pytest.raises(error):
            build_library(source)
    assert len(toolkits.calls) == 2


@pytest.mark.parametrize(
    "line",
    [
        "a.cu:2:10: fatal error: absent.h: No such file or directory",
        'a.cu(4): error #20011-D: calling a __host__ function("f") is not allowed',
        "ptxas fatal   : Unresolved extern function 'f'",
        "ptxas a.ptx, line 5; error   : Instruction 'wgmma' not supported",
    ],
)
def test_each_tools_errors_are_recognised(line):
    log = f"a.cu(1): warning #1-D: error codes are ignored\n  int error = 1;\n{line}\nmore"
    assert diagnostics.first_error(log) == line
