"""A digest changes with all that a launch depends on, and with nothing else.

The samples of host code are real. The CuTe DSL's are one kernel under two releases, which scales
a vector, and a kernel that takes a TMA descriptor. TileLang's stores a tile with TMA.
"""

import gzip
import re
import struct
import sys
from collections import namedtuple
from pathlib import Path
from types import SimpleNamespace

import pytest

from kernelgate.case.hooks import Kernel, Unreadable
from kernelgate.toolchains.cubin.elf import Elf
from kernelgate.toolchains.cubin.reader import read_kernels, read_library
from kernelgate.toolchains.cutlass_dsl import host_code as dsl_host
from kernelgate.toolchains.tilelang import code as tilelang_code
from kernelgate.toolchains.tilelang import host_code as tilelang_host
from kernelgate.toolchains.triton import code as triton_code
from support.cubins import SAMPLES, cubin
from support.dsl import write_dsl


def sample(name):
    return gzip.decompress((SAMPLES / f"{name}.gz").read_bytes())


def edited(content, old, new):
    assert old in content
    return content.replace(old, new)


def digests(data):
    return {code.name: code.digest for code in read_kernels(data)}


def changed_kernels(data):
    before = digests(cubin("data"))
    return {name for name, digest in digests(data).items() if digest != before[name]}


def word(number):
    return struct.pack("<I", number)


def test_a_digest_has_32_digits():
    assert [len(digest) for digest in digests(cubin("data")).values()] == [32, 32]


def test_names_folders_and_line_information_do_not_count():
    assert changed_kernels(cubin("data-renamed")) == set()
    renamed = edited(cubin("data"), b"bounded", b"another")
    assert digests(renamed)["another"] == digests(cubin("data"))["bounded"]


@pytest.mark.parametrize(
    ("old", "new", "kernel"),
    [
        pytest.param(word(0x11223344), word(0x11223345), "reads_data", id="constant"),
        pytest.param(word(0x55667788), word(0x55667789), "reads_data", id="global"),
        pytest.param(word(0x180) + word(1), word(0x100) + word(1), "bounded", id="most-threads"),
        pytest.param(b"__assertfail", b"__assertpass", "reads_data", id="external-function"),
    ],
)
def test_what_lies_outside_the_text_counts(old, new, kernel):
    assert kernel in changed_kernels(edited(cubin("data"), old, new))


def test_a_change_of_text_counts_only_for_its_own_kernel():
    text = Elf(cubin("data")).section(".text.bounded").data
    assert changed_kernels(edited(cubin("data"), text, text[:-1] + b"\xff")) == {"bounded"}


def test_the_addresses_that_relocations_fill_in_count():
    table = Elf(cubin("data")).section(".rela.nv.constant4").data
    swapped = table[:8] + table[32:48] + table[24:32] + table[8:24] + table[48:]
    assert "reads_data" in changed_kernels(edited(cubin("data"), table, swapped))


def test_the_target_counts():
    data = bytearray(cubin("data"))
    data[49] = 89
    assert changed_kernels(bytes(data)) == {"reads_data", "bounded"}


def test_the_host_code_of_a_library_counts_and_its_section_names_do_not(tmp_path):
    def read(host):
        (tmp_path / "library.so").write_bytes(host + cubin("data"))
        return {code.digest for code in read_library(tmp_path / "library.so")}

    host = Path(sys.executable).read_bytes()
    text = Elf(host).section(".text").data
    assert read(host) == read(edited(host, b".shstrtab\0", b".shstrtaX\0"))
    assert not read(host) & read(edited(host, text, text[::-1]))


def dsl_digest(text, code="code"):
    return dsl_host.digest(text, dict.fromkeys(re.findall(r"@kernels_(kernel_\w+)", text), code))


def test_the_cute_dsl_s_releases_and_names_do_not_count():
    old, new = (sample(f"dsl-{version}.mlir").decode() for version in ("4.7.1", "4.9.0"))
    renamed = edited(old, "Add_object_at_", "Another_object_at_0x7f12")
    for symbol in set(re.findall(r'"(kernel_\w+)\\00"', renamed)):
        renamed = re.sub(r"!llvm\.array<92 x i8>", f"!llvm.array<{len(symbol) + 1} x i8>", renamed)
    reworded = edited(old, "Mismatched type", "Wrong type")
    renumbered = re.sub(r"%(\d)", r"%1\1", old)
    assert len({dsl_digest(text) for text in (old, new, renamed, reworded, renumbered)}) == 1
    assert dsl_digest(old, "other code") != dsl_digest(old)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        pytest.param("4.7.1", "llvm.sdiv %10, %9", "llvm.sdiv %10, %0", id="grid"),
        pytest.param("4.7.1", "llvm.store %9, %22", "llvm.store %7, %22", id="block"),
        pytest.param(
            "4.7.1", "%6 = llvm.mlir.constant(0 :", "%6 = llvm.mlir.constant(8 :", id="shared"
        ),
        pytest.param("4.7.1", "llvm.store %arg1, %84", "llvm.store %arg0, %84", id="argument"),
        pytest.param("4.7.1", "constant(14 : i32)", "constant(15 : i32)", id="attribute"),
        pytest.param("4.7.1", "llvm.fptrunc", "llvm.fptosi", id="conversion"),
        pytest.param("4.7.1", 'llvm.icmp "sle"', 'llvm.icmp "slt"', id="stricter-check"),
        pytest.param("4.7.1-tma", "llvm.lshr", "llvm.shl", id="descriptor"),
    ],
)
def test_the_cute_dsl_s_launch_counts(name, old, new):
    text = sample(f"dsl-{name}.mlir").decode()
    assert dsl_digest(edited(text, old, new)) != dsl_digest(text)


def test_all_of_the_cute_dsl_s_host_code_counts_if_its_layout_is_unknown():
    assert dsl_digest("func.func @a() { launch 1 }") != dsl_digest("func.func @a() { launch 2 }")


def tilelang_digest(source=None, module=None, name="main_kernel"):
    source = source or sample("tilelang-0.1.16.c").decode()
    return tilelang_host.digest(source, module or sample("tilelang-0.1.16.module"), {name: "code"})


def test_tilelang_s_names_and_messages_do_not_count():
    source, module = sample("tilelang-0.1.16.c").decode(), sample("tilelang-0.1.16.module")
    source = edited(edited(source, "main", "copy"), "violates packed ABI constraint", "is wrong")
    source = re.sub(r"\bM\b", "shape", edited(source, "  ((void*)result_2.v_ptr);\n", ""))
    module = edited(module, b"main", b"copy")
    assert tilelang_digest(source, module, "copy_kernel") == tilelang_digest()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("((M + 63) >> 6)", "(M >> 6)", id="grid"),
        pytest.param("((int64_t)8192)", "((int64_t)4096)", id="shared"),
        pytest.param("[0].v_ptr) = A;", "[0].v_ptr) = B;", id="argument"),
        pytest.param("[13].v_int64) = ((int64_t)3)", "[13].v_int64) = ((int64_t)2)", id="swizzle"),
        pytest.param("(condval_2 == 64) || (M == 1)", "(condval_2 == 64)", id="stricter-check"),
    ],
)
def test_tilelang_s_launch_counts(old, new):
    source = sample("tilelang-0.1.16.c").decode()
    assert tilelang_digest(edited(source, old, new)) != tilelang_digest()


def test_the_meaning_of_tilelang_s_launch_arguments_counts():
    module = edited(sample("tilelang-0.1.16.module"), b"blockIdx.x", b"blockIdx.y")
    assert tilelang_digest(module=module) != tilelang_digest()


def test_the_launcher_of_tilelang_s_nvrtc_backend_counts(tmp_path):
    files = SimpleNamespace(libpath=tmp_path / "kernel.cubin", pypath=tmp_path / "kernel.py")
    files.libpath.write_bytes(cubin("data"))
    kernel = SimpleNamespace(
        execution_backend="nvrtc",
        target=SimpleNamespace(kind=SimpleNamespace(name="cuda")),
        adapter=SimpleNamespace(lib_generator=files, get_host_source=lambda: "the device's source"),
    )

    def read(launcher):
        files.pypath.write_text(launcher)
        return {code.digest for code in tilelang_code.read(kernel)}

    assert not read("config.gridDimX = 1") & read("config.gridDimX = 2")


def triton_digest(types=("*fp32", "i32"), **changes):
    fields = {"target": SimpleNamespace(backend="cuda"), "shared": 0, "num_warps": 4} | changes
    kernel = SimpleNamespace(
        metadata=namedtuple("Metadata", fields)(**fields),
        src=SimpleNamespace(signature=dict(enumerate(types))),
        asm={"cubin": cubin("data")},
    )
    return triton_code.read(kernel)[0].digest


@pytest.mark.parametrize(
    "change",
    [
        {"shared": 1024},
        {"num_warps": 8},
        {"launch_pdl": True},
        {"tensordesc_meta": [{"swizzle": 3}]},
        {"a_field_of_a_later_release": 1},
        {"types": ("*fp32", "i64")},
    ],
    ids=lambda change: next(iter(change)),
)
def test_triton_s_launch_counts(change):
    assert triton_digest(**change) != triton_digest()


def test_triton_s_version_and_paths_do_not_count():
    notes = {"hash": "1f", "triton_version": "3.7.0", "extern_libs": [["libdevice", "/a/b.bc"]]}
    assert triton_digest(**notes, launch_pdl=False) == triton_digest()


def test_a_kernel_whose_code_was_not_read_has_a_short_digest():
    def refuse():
        raise Unreadable("no cubin")

    for kernel in (Kernel.read("any", refuse, str), Kernel.read("any", tuple, lambda: "source")):
        assert len(kernel.digest) == 8
        assert not any(facts.digest for facts in kernel.facts)


def test_an_exported_file_has_the_facts_of_its_compile_in_a_later_process(project, tmp_path):
    write_dsl(project.root)
    project.env["HOME"] = str(tmp_path / "home")
    project.write(
        test_mine="""
        import pathlib, cutlass

        def test_export():
            data = cutlass.compile().dump_to_object("entry")
            pathlib.Path("exported.o").write_bytes(data)
            pathlib.Path("linked.so").write_bytes(b"other " + data)

        def test_load(): cutlass.load("exported.o").entry()
        def test_load_another_file(): cutlass.load("linked.so").entry()
        """
    )
    project.pytest("-k", "export")
    compiled = project.case("test_export").code
    project.pytest("-k", "load")
    assert project.case("test_load").code == compiled
    assert {len(facts.digest) for facts in compiled} == {32}
    assert {len(facts.digest) for facts in project.case("test_load_another_file").code} == {8}
