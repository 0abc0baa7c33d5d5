"""The composite Action's own step, run as GitHub would run it. .ci/run lints the workflows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.records import save
from support.sources import commit, git
from support.stages import real, sides, simulated

CHECKOUT = Path(__file__).parents[2]
ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())


def test_no_expression_is_pasted_into_a_script():
    steps = list(ACTION["runs"]["steps"])
    for path in (CHECKOUT / ".github/workflows").iterdir():
        steps += [
            s for job in yaml.safe_load(path.read_text())["jobs"].values() for s in job["steps"]
        ]
    scripts = [step["run"] for step in steps if "run" in step]
    assert len(scripts) > 2
    assert not any("${{" in script for script in scripts)


@pytest.fixture
def action(project, tmp_path):
    """Gives the finished process, the outputs and the job's summary."""
    (python := tmp_path / "kernelgate/bin/python").parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"')
    python.chmod(0o755)
    files = {name: tmp_path / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}

    def action(folder, base, inputs):
        step = ACTION["runs"]["steps"][-1]
        inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()} | inputs
        variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        variables |= {"RUNNER_TEMP": tmp_path, "GITHUB_ACTION_PATH": CHECKOUT, **files}
        for name, expression in step["env"].items():
            given = re.search(r"inputs\.([\w-]+)", expression)
            variables[name] = inputs[given[1]] if given else base
        command, variables = ["bash", "-ec", step["run"]], variables | project.env
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        print(done.stdout, done.stderr)
        return done, *(file.read_text() if file.exists() else "" for file in files.values())

    return action


def test_it_gates_a_pull_request_in_a_shallow_checkout(project, wheelhouse, action, tmp_path):
    project.write(test_a="import cutlass\ndef test_a(): assert cutlass.__version__ == '4.7.0'")
    commits = []
    for version in ("4.7.0", "4.7.1"):
        wheelhouse.add_dsl(version)
        (project.root / "my pins.txt").write_text(f"nvidia-cutlass-dsl=={version}")
        commits.append(commit(project.root))
    git(tmp_path, "clone", "--quiet", "--depth=1", project.root.as_uri(), "clone")
    args = "test_a.py -o kernelgate_preload= --deselect '$(touch ran)'"
    inputs = {"pins": "my pins.txt", "pytest-args": args, "require": "compile"}
    done, outputs, summary = action(tmp_path / "clone", commits[0], inputs)
    assert done.returncode == 1
    assert outputs.startswith("verdict=HOLD\nresults=")
    assert summary.startswith("## HOLD")
    assert done.stdout.startswith("::stop-commands::")
    assert not (tmp_path / "clone/ran").exists()


def test_it_gates_in_two_stages(project, action):
    def gate(records, **inputs):
        old, new = (str(save(each, project.root / f"{each.run.env}.jsonl")) for each in records)
        done, outputs, _ = action(project.root, "", {"baseline": old, "candidate": new, **inputs})
        return done, outputs.rpartition("results=")[2].strip()

    _, results = gate(sides([simulated("a", "a")], [simulated("a", "a2")]), require="compile")
    done, _ = gate(sides([real("a", "a")], [real("a", "a2")], gpu=True), after=results)
    assert (done.returncode, "1 changed and run on the GPU" in done.stdout) == (0, True)


def test_it_does_not_guess_a_baseline(project, action):
    done, outputs, _ = action(project.root, "", {"pins": "pins.txt"})
    assert (done.returncode, outputs) == (2, "")
    assert "`baseline` and `candidate`" in done.stderr
