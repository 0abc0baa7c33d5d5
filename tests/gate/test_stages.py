"""One verdict from a gate without a GPU and a GPU's run of its cases, on made-up records."""

import json
from dataclasses import replace
from datetime import date

import pytest

from kernelgate.gate import compare
from kernelgate.gate.formats.data import to_json
from kernelgate.gate.formats.text import describe
from kernelgate.gate.stages import further_cases, join_stages
from kernelgate.gate.waivers import Waiver
from kernelgate.records.model import Identity, Origin
from kernelgate.records.outcomes import Require
from support.records import save
from support.stages import real, sides, simulated

SAME, SPARE = simulated("same", "s"), "spare"
OLD = [simulated("a", "a"), simulated(SPARE, "a", seconds=1), SAME]
NEW = [simulated("a", "a2"), simulated(SPARE, "a2", seconds=1), SAME]
RAN_OLD, RAN_NEW = [real("a", "a")], [real("a", "a2")]


def stages(old=OLD, new=NEW, ran_old=RAN_OLD, ran_new=RAN_NEW, waivers=(), cpu=None, **gpu):
    first = compare(*sides(old, new, **cpu or {}), Require.COMPILE, waivers)
    return first, compare(*sides(ran_old, ran_new, gpu=True, **gpu), Require.RUN, waivers)


def test_the_verdict_says_what_rests_on_which_stage():
    joined = join_stages(*stages())
    text = describe(joined)
    assert text.startswith("UPGRADE")
    assert "all cases, without a GPU: 3 compiled" in text
    assert "1 kernel identical and not run; 1 changed and run on the GPU in 1 case" in text
    data = json.loads(to_json(joined))
    assert (len(data["cases"]), data["machine_code"]["changed"][0]["run"]) == (3, True)


@pytest.mark.parametrize(
    ("change", "verdict", "shown"),
    [
        ({"ran_new": [real("a", "a2", "wrong")]}, "HOLD", "passed -> wrong"),
        ({"new": [*NEW[:2], simulated("same", "", "compile-error")]}, "HOLD", "-> compile-error"),
        ({"new": [simulated("a", "a2", stopped="t.py:1: E: x"), *NEW[1:]]}, "HOLD", "now stops"),
        ({"new": NEW[:2]}, "UNKNOWN", "-> absent"),
        ({"ran_new": [real("a", "a3")]}, "UNKNOWN", "launched 1 changed kernel (kernel_a); run"),
        ({"ran_new": [real("a", "a2 b")]}, "UNKNOWN", "(kernel_b) that the first stage did not"),
        ({"ran_old": [real("a", "a b")], "ran_new": [real("a", "a2 b")]}, "UPGRADE", ""),
        ({"ran_old": [real("b", "a")], "ran_new": [real("b", "a2")]}, "UNKNOWN", "1 chosen case"),
        ({"ran_old": [], "ran_new": []}, "UNKNOWN", "ran no case"),
        ({"arch": None}, "UNKNOWN", "there was no GPU"),
        ({"arch": "sm_80", "target": "sm_80"}, "UNKNOWN", "target (sm_90a and sm_80)"),
        ({"sources": "2"}, "UNKNOWN", "two stages differ in the sources"),
        ({"sources": None, "cpu": {"sources": None}}, "UNKNOWN", "no digest of its sources"),
        ({"toolchain": Identity("cutlass-dsl", "4.9.0")}, "UNKNOWN", "differ in toolchain"),
        ({"packages": {"apache-tvm-ffi": "1"}}, "UNKNOWN", "apache-tvm-ffi (none and 1)"),
        ({"python": "3.12", "driver": "1", "packages": {"numpy": "2"}}, "UPGRADE", ""),
    ],
)
def test_upgrade_needs_both_stages(change, verdict, shown):
    text = describe(join_stages(*stages(**change)))
    assert (text.partition(":")[0], shown in text) == (verdict, True), text


@pytest.mark.parametrize(
    ("name", "versions", "verdict"),
    [
        ("torch", ("2.9+cpu", "2.9+cu128"), "UPGRADE"),
        ("torch", ("2.9+cpu", "2.10+cu128"), "UNKNOWN"),
        ("einops", ("1", "2"), "UNKNOWN"),
    ],
)
def test_the_stages_install_the_same_packages(name, versions, verdict):
    cpu, gpu = ({"packages": {name: v}, "origins": {name: Origin(f"sha256:{v}")}} for v in versions)
    assert join_stages(*stages(cpu=cpu, **gpu)).verdict.name == verdict


def test_a_kernel_of_a_case_that_always_fails_needs_another_case():
    ran = [[real("a", kernel, "wrong"), real("same", "s")] for kernel in ("a", "a2")]
    both = stages(OLD, NEW, *ran)
    assert (join_stages(*both).verdict.name, further_cases(*both)) == ("UNKNOWN", {"t.py::spare"})
    both = stages(OLD, NEW, [*ran[0], real(SPARE, "a")], [*ran[1], real(SPARE, "a2")])
    assert (join_stages(*both).verdict.name, further_cases(*both)) == ("UPGRADE", set())


@pytest.mark.parametrize(("on_gpu", "further"), [("skipped", set()), ("passed", {"t.py::x[2]"})])
def test_a_skipped_case_stands_for_others_only_if_the_gpu_skips_it_too(on_gpu, further):
    skips, ran = [simulated(f"x[{n}]", "", "skipped") for n in "12"], [real("x[1]", "", on_gpu)]
    both = stages(OLD + skips, NEW + skips, RAN_OLD + ran, RAN_NEW + ran)
    assert further_cases(*both) == further
    assert join_stages(*both).verdict.name == ("UNKNOWN" if further else "UPGRADE")


def test_a_waiver_is_idle_only_if_neither_stage_needs_it():
    waivers = [Waiver("t.py::same", "gone", date.max, "absent"), Waiver("t.py::a", "no", date.max)]
    joined = join_stages(*stages(new=NEW[:2], waivers=waivers))
    assert (joined.verdict.name, [w for w, _ in joined.idle_waivers]) == ("UPGRADE", waivers[1:])


def test_records_take_the_place_of_pins(project):
    def gate(records, *args):
        paths = [save(each, project.root / f"{each.run.env}.jsonl") for each in records]
        done = project.run("kernelgate", "gate", *paths, *args)
        assert "Traceback" not in done.stdout
        return done.returncode, done.stdout

    on_gpu = sides(RAN_OLD, RAN_NEW, gpu=True)
    code, text = gate(sides(OLD, NEW), "--results=one")
    assert (code, "repeat this gate on a GPU with `--after one`" in text) == (3, True)
    assert (project.root / "one/gpu-cases.txt").read_text() == "t.py::a\n"
    assert gate(on_gpu, "--after=one")[0] == 0
    assert gate([on_gpu[0], replace(on_gpu[1], results={})], "--after=one")[0] == 3
    assert gate(on_gpu, "--after=one", "--require=compile")[0] == 2
    code, text = gate(on_gpu, "--after=two")
    assert (code, "there is no two/first-stage.json.gz" in text) == (2, True)
    stage = project.root / "one/first-stage.json.gz"
    stage.write_bytes(stage.read_bytes()[:-20])
    code, text = gate(on_gpu, "--after=one")
    assert (code, "cannot read one/first-stage.json.gz" in text) == (2, True)
