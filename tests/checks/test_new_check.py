"""A new check is one file in checks/ and one in gate/rules/: those of examples/new_check."""

import json
import re
import shutil
from pathlib import Path

import pytest

import kernelgate
from kernelgate.case import evidence
from kernelgate.records import read_record
from kernelgate.report.payload import unpack
from support.dsl import write_dsl

EXAMPLE = Path(__file__).parents[2] / "examples/new_check"
CASES = """
import cutlass

def test_same(): cutlass.add(2, 2)
def test_doubled():
    for _ in range(cutlass.PASSES): cutlass.add(2, 2)
"""
WAIVER = """
[[tool.kernelgate.waivers]]
case = "test_mine.py::test_doubled"
outcome = "launches"
reason = "Two passes are intended."
expires = 2999-01-01
"""
SENTENCE = "Launches went from 1 to 2."


def test_two_files_reach_the_record_the_gate_a_waiver_and_the_report(project, tmp_path):
    package = tmp_path / "site/kernelgate"
    shutil.copytree(Path(kernelgate.__file__).parent, package)
    shutil.copy(EXAMPLE / "launches_plugin.py", package / "checks")
    shutil.copy(EXAMPLE / "launches.py", package / "gate/rules")
    project.write(test_mine=CASES)
    for name, version, passes in [("old", "4.7.0", 1), ("new", "4.8.0", 2)]:
        write_dsl(tmp_path / name, version, f"PASSES = {passes}")
        info = tmp_path / name / f"nvidia_cutlass_dsl-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: nvidia-cutlass-dsl\nVersion: {version}\n")
        project.env["PYTHONPATH"] = f"{package.parent}:{tmp_path / name}"
        assert project.pytest(f"--kernelgate={name}.jsonl").returncode == 0
        cases = read_record(project.root / f"{name}.jsonl").cases
        assert [case.extra for case in cases] == [{"launches": 1}, {"launches": passes}]

    gate = ("kernelgate", "gate", "old.jsonl", "new.jsonl", "--require=compile")
    held = project.run(*gate, "--json=verdict.json")
    assert held.returncode == 1
    assert "HOLD" in held.stdout
    assert SENTENCE in held.stdout
    listed = json.loads((project.root / "verdict.json").read_text())["cases"]
    found = [(c["id"], f["kind"], f["blocks"]) for c in listed for f in c["findings"]]
    assert found == [("test_mine.py::test_doubled", "launches", True)]

    project.run("kernelgate", "report", "old.jsonl", "new.jsonl", "--output=site")
    page = (project.root / "site/index.html").read_text()
    data = unpack(re.search(r'data-packed="([^"]*)', page)[1])
    compared = data["comparisons"]["0,1"]["compile"]
    reasons = {data["ids"][int(at)]: texts for at, texts in compared["reasons"].items()}
    assert compared["verdict"] == "HOLD"
    assert reasons == {"test_mine.py::test_doubled": [data["texts"].index(SENTENCE)]}

    (project.root / "pyproject.toml").write_text(WAIVER)
    waived = project.run(*gate)
    assert waived.returncode == 0
    assert "UPGRADE" in waived.stdout


def test_extra_evidence_survives_a_crash_and_is_masked(project):
    project.env["API_TOKEN"] = token = "hunter2-hunter2-hunter2"
    project.write(
        test_mine="""
        import os
        from kernelgate.case import evidence

        evidence.attach_extra("import", 1)

        def test_crash():
            evidence.attach_extra("mine", {"seen": [os.environ["API_TOKEN"], 1.5]})
            evidence.finish_extra()
            evidence.attach_extra("late", 1)
            os.abort()

        def test_next(): pass
        """
    )
    project.pytest("-o", "kernelgate_independent=true")
    assert project.outcomes == {"test_crash": "crash", "test_next": "passed"}
    assert project.case("test_crash").extra.keys() == {"mine"}
    assert project.case("test_crash").extra["mine"]["seen"][1] == 1.5
    assert token not in (project.root / "run.jsonl").read_text()
    assert project.case("test_next").extra is None


@pytest.mark.parametrize(("value", "error"), [(float("nan"), ValueError), ({1}, TypeError)])
def test_extra_evidence_must_be_plain_json(value, error):
    with pytest.raises(error, match="JSON"):
        evidence.attach_extra("mine", value)
