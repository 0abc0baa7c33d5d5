"""Envs share no state, and the programs that their tests start run in them."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from kernelgate.envs.base_python import BasePython
from kernelgate.envs.layout import mirror
from kernelgate.envs.private import private_folders, remove_temp
from kernelgate.envs.scripts import write_scripts
from kernelgate.envs.settings import Settings
from kernelgate.envs.shared_files import SharedFiles
from kernelgate.records import read_record
from support.project import eventually


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_the_machines_programs_run_under_the_envs_python(wheelhouse, tmp_path):
    site, own = tmp_path / "host/site", tmp_path / "an env/python"
    show = "import sys; print(sys.executable, *sys.argv[1:])"
    for name in ("shared", "hidden"):
        files = {f"{name}.py": f"def main(): {show}"}
        files[f"{name}-1.dist-info/entry_points.txt"] = f"[console_scripts]\n{name} = {name}:main"
        zipfile.ZipFile(wheelhouse.add(name, "1", files)).extractall(site)
    python = tmp_path / "host/bin/python3"
    scripts = dict.fromkeys(("beside", "hidden"), f"#!{python}\n{show}")
    write(python.parent, scripts | {"other": "#!/other/python\n", "shell": "#!/bin/sh\n"})
    own.parent.mkdir()
    for link in (python, own):
        link.symlink_to(Path(sys.executable).resolve())
    (mirrored,) = mirror([str(site)], tmp_path / "mirrors", ["hidden"])
    folder = tmp_path / "scripts"
    write_scripts(
        folder, own, BasePython(str(python), "", "", False, (str(site),)), mirrored.parent
    )
    options = {"env": {"PYTHONPATH": str(mirrored)}, "capture_output": True, "text": True}
    done = {each.name: subprocess.run([each, "a b"], **options) for each in folder.iterdir()}
    assert {name: (each.returncode, each.stdout) for name, each in done.items()} == {
        "shared": (0, f"{own} a b\n"),
        "beside": (0, f"{own} a b\n"),
        "hidden": (127, ""),
    }


def test_a_home_has_the_users_settings_and_none_of_their_kernels(tmp_path, monkeypatch):
    seen = (".gitconfig", ".config/pip/pip.conf", ".cache/huggingface/token", "data/a", ".mine/a")
    unseen = (".cache/flashinfer/a.so", ".deep_gemm/a.cubin", ".triton/cache/a.cubin")
    write(real := tmp_path / "home", dict.fromkeys([*seen, *unseen], "the user's"))
    monkeypatch.setenv("HOME", str(real))
    monkeypatch.setenv("DG_JIT_CACHE_DIR", str(real / "data"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    with private_folders(tmp_path / "env", [Path("~/.mine")]) as first:
        home = Path(first["HOME"])
        assert [name for name in (*seen, *unseen) if (home / name).exists()] == list(seen)
        assert Path(first["DG_JIT_CACHE_DIR"]).is_relative_to(tmp_path / "env")
        write(home, {".deep_gemm/a.cubin": "warm"})
        write(Path(first["TMPDIR"]), {"a.so": "warm"})
    with private_folders(tmp_path / "env", []) as second:
        assert second == first
        assert (home / ".deep_gemm/a.cubin").read_text() == "warm"
        assert not (home / ".mine").exists()
    remove_temp(tmp_path / "env")
    assert not Path(first["TMPDIR"]).exists()
    assert {(real / name).read_text() for name in (*seen, *unseen)} == {"the user's"}


@pytest.mark.parametrize(
    ("baseline", "candidate", "named"),
    [
        ("build/kernel.so", "", "build/kernel.so"),
        ("expected.txt", "", "expected.txt"),
        ("autotune.json", "autotune.json", "autotune.json"),
        ("times.csv", "times.csv", None),
        ("out/17.json jit/4a6f01c/k.so", "out/18.json jit/9be2d07/k.so", None),
        ("", "failure.pt", None),
        ("a.log junit.xml .coverage.host.1 __pycache__/a.pyc allowed/a.pt", "", None),
    ],
)
def test_a_file_that_one_side_leaves_is_named(project, monkeypatch, baseline, candidate, named):
    monkeypatch.chdir(project.root)
    cache = project.root.parent / "cache"
    settings = Settings(Path("reports"), cache / "envs", cache, share=(Path("allowed"),))

    def gate(*sides):
        shared = SharedFiles(["."], settings)
        for env, names in zip(("old", "newer"), sides, strict=True):
            with shared.watching(env):
                write(project.root, dict.fromkeys(names.split(), env))
        return [doubt.split()[4].rstrip(",") for doubt in shared.doubts()]

    assert gate(baseline, candidate) == gate("", "") == ([named] if named else [])
    if named:
        Path(named).unlink()
        assert gate("", "") == []


@pytest.fixture
def gate(project, wheelhouse, tmp_path):
    """The arguments of a gate from 4.7.0 to 4.7.1, in a home of the test's own."""
    for version in ("4.7.0", "4.7.1"):
        wheelhouse.add_dsl(version)
    project.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "HOME": str(tmp_path / "home")}
    (project.root / "pytest.ini").write_text("[pytest]\nkernelgate_preload =\n")
    return ["kernelgate", "gate", "cutlass-dsl-4.7.0", "cutlass-dsl-4.7.1", "--require=compile"]


def test_no_cache_of_the_baseline_answers_for_the_candidate(project, gate, tmp_path):
    project.write(
        test_a=f"""
        import cutlass, os, pathlib, pytest, subprocess, tempfile
        PLACES = ["~/.jit", "~/.cache/jit", tempfile.gettempdir(), {str(tmp_path / "fixed")!r}]

        @pytest.mark.parametrize("folder", [os.path.expanduser(place) for place in PLACES])
        def test_cached(folder):
            os.makedirs(folder, exist_ok=True)
            if not (kernel := pathlib.Path(folder, "kernel.so")).exists():
                kernel.write_text(cutlass.__version__)
            assert kernel.read_text() == "4.7.0"

        def test_pytests_cache(cache):
            assert not cache.get("seen", None)
            cache.set("seen", True)

        def test_program():
            subprocess.run(["pytest", "-q", "inner.py", "-pno:cacheprovider"], check=True)
        """,
        inner="import cutlass\ndef test_inner(): assert cutlass.__version__ == '4.7.0'",
    )
    project.run(*gate, "--json=gate.json", "--", "test_a.py")
    old, new = (read_record(project.root / f"reports/local/{env}.jsonl") for env in gate[2:4])
    assert list(old.results) == list(new.results)
    assert {case.outcome for case in old.cases} == {"passed"}
    assert [case.outcome == "passed" for case in new.cases] == [False] * 3 + [True, True, False]
    doubts = json.loads((project.root / "gate.json").read_text())["doubts"]
    assert [doubt for doubt in doubts if f"wrote {tmp_path}/fixed/kernel.so, which" in doubt]


def test_two_gates_in_one_checkout_keep_their_own_records(project, gate, tmp_path):
    project.write(
        test_a="""
        import os, time
        def test_first():
            open("../running", "w").close()
            while not os.path.exists("../done"): time.sleep(0.05)
        def test_second(): pass
        """
    )
    other = [f"--cache={tmp_path / 'other'}", "--", "test_a.py::test_second"]
    with project.start(*gate, "--", "test_a.py::test_first") as first:
        try:
            assert eventually((tmp_path / "running").exists)
            second = project.run(*gate, *other, "-pno:cacheprovider", "--strict-config")
        finally:
            (tmp_path / "done").touch()
        assert "may have read" not in first.communicate()[0] + second.stdout
    results = project.root / "reports/local"
    found = {path.name: read_record(path).cases for path in results.glob("*.jsonl")}
    assert {name: [(c.id, c.outcome) for c in cases] for name, cases in found.items()} == {
        f"{env}{suffix}.jsonl": [(f"test_a.py::test_{test}", "passed")]
        for env in gate[2:4]
        for suffix, test in (("", "first"), (".run-2", "second"))
    }
