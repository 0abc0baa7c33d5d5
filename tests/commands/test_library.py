"""`kernelgate library`, offline, on stand-in wheels and a fake GPU."""

import io
import os
import tarfile
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from kernelgate.cli import app
from kernelgate.commands import library
from kernelgate.commands.library import Request, run_library
from kernelgate.commands.library.runs import selecting_args
from kernelgate.envs.settings import Settings
from kernelgate.errors import InputError
from kernelgate.gate import Verdict
from kernelgate.records import read_record
from kernelgate.records.libraries import BUILT_IN, Library
from kernelgate.records.library_records import read_library_records
from kernelgate.records.model import Sample, Unit
from kernelgate.records.outcomes import Require
from support.dsl import dsl_files
from support.libraries import library_record

LIBRARY = """
toolchain = "cutlass-dsl"
tests = ["tests"]
reads = ["VERSION"]
left_out = { "tests/test_slow.py" = "It takes an hour." }

[[cause]]
title = "It imports a name that 4.8 removed"
blame = "library"
versions = "==1.0"
releases = ">=4.8"
outcome = "import-error"
message = "cannot import name 'old'"
explanation = "Made up."
"""
SDIST = {
    "VERSION": "1",
    "lib.py": "raise SystemExit('the sources are not the release')",
    "tests/test_slow.py": "raise SystemExit('left out')",
    "tests/test_a.py": """
import lib, pytest

@pytest.mark.parametrize("n", range(10))
def test_one(n): assert lib.one() == int(open("VERSION").read())
""",
}


def test_both_stages_on_every_release_from_the_oldest_declared(
    project, wheelhouse, fake_driver, tmp_path
):
    for version, code in (("4.6.0", ""), ("4.7.0", "old = compile"), ("4.8.0", "")):
        wheelhouse.add("nvidia-cutlass-dsl", version, dsl_files(version, code))
    source = "from cutlass import old\ndef one(): return old(lambda: 1)()"
    wheelhouse.add("lib", "1.0", {"lib.py": source}, ["nvidia-cutlass-dsl>=4.7,<4.8"])
    with tarfile.open(wheelhouse.folder / "lib-1.0.tar.gz", "w:gz") as sdist:
        for name, text in SDIST.items():
            (member := tarfile.TarInfo(f"lib-1.0/{name}")).size = len(text)
            sdist.addfile(member, io.BytesIO(text.encode()))
    (project.root / "lib.toml").write_text(LIBRARY)
    # The command reads torch's metadata to learn whether it can use a GPU.
    (info := tmp_path / "site/torch-2.9.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: torch\nVersion: 2.9\n")
    (tmp_path / "site/torch").mkdir()
    (tmp_path / "site/torch/version.py").write_text("__version__, cuda = '2.9', '12.8'")
    paths = filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")])
    project.env |= {"PYTHONPATH": os.pathsep.join(paths), "FAKE_HIDES": "1"}
    project.env["CUDA_VISIBLE_DEVICES"] = "0"
    project.env["PYTEST_ADDOPTS"] = "-k 7"
    command = ("kernelgate", "library", "lib", "--libraries=.", "--workers=1")

    first = project.run(*command, "--sample=3", "--results=one", "--require=compile")
    assert first.returncode == 1
    for line in (
        "lib 1.0 declares nvidia-cutlass-dsl<4.8,>=4.7",
        "left out: tests/test_slow.py: It takes an hour.",
        "cutlass-dsl-4.7.0: compiles, not run\n  3 of 10 cases (up to 3 of each function, seed 0)",
        "cutlass-dsl-4.8.0 (not declared): fails",
        "the library's bug (import-error, 1 module): It imports a name that 4.8 removed",
        "kernelgate library lib==1.0 cutlass-dsl-4.8.0 --libraries=. --arch=sm_90a -- tests/",
        "kernels seen in 3 cases, in a sample of 3 of 10 cases",
    ):
        assert line in first.stdout
    assert [each.release for each in read_library_records(project.root / "one")] == [
        "4.7.0",
        "4.8.0",
    ]

    second = project.run(*command, "4.7", "--after=one", "--results=two")
    assert (second.returncode, "cutlass-dsl-4.7.0: works" in second.stdout) == (0, True)
    (joined,) = read_library_records(project.root / "two")
    assert (joined.outcomes, joined.sample.among) == ({"compiled": 2, "passed": 1}, 10)
    assert len(read_record(project.root / "two/lib-1.0.cutlass-dsl-4.7.0.gpu.jsonl").cases) == 1

    changed = project.run(*command, "--after=one", "--leave-out=tests/test_a.py")
    assert (changed.returncode, "have changed since the run in one" in changed.stdout) == (2, True)


@pytest.mark.parametrize(
    ("asked", "fields", "message"),
    [
        ("nothing", {}, "known: .*quack-kernels"),
        ("tile-kernels==one", {}, "is not a version"),
        ("tile-kernels", {"one_stage": True}, "do not go with --require compile"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(tmp_path, asked, fields, message):
    settings = Settings(tmp_path, tmp_path, tmp_path, require=Require.COMPILE)
    with pytest.raises(InputError, match=message):
        run_library(Request(asked, (), BUILT_IN, Sample(1, Unit.FILE), **fields), settings)


def test_the_order_of_the_tests_left_out_makes_no_difference():
    one, other = (
        selecting_args(Library("lib", "triton", left_out=dict.fromkeys(tests, "Slow.")))
        for tests in (["b.py", "a.py::t"], ["a.py::t", "b.py"])
    )
    assert one == other == ["--deselect=a.py::t", "--ignore=b.py"]


def test_tracing_one_case_does_not_replace_the_records_of_a_whole_run(monkeypatch):
    folders = []
    monkeypatch.setattr(
        library, "run_library", lambda _, settings: folders.append(settings.results) or Verdict.HOLD
    )
    for pytest_args in ([], ["t.py::a"]):
        CliRunner().invoke(app, ["library", "lib", "--results=one"], obj=pytest_args)
    assert [each.name for each in folders] == ["one", "narrowed"]


def test_a_narrowed_first_stage_is_not_finished_as_a_whole_one(tmp_path):
    start = library_record([])
    earlier = {start.env: replace(start, gaps=(library._NARROWED,))}
    with pytest.raises(InputError, match="was narrowed"):
        library._continued(start, earlier, tmp_path)
