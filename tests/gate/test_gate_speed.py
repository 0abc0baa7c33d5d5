"""The gate on times, generated code and shards: made-up records first, then simulated runs."""

import json
import os
from contextlib import closing
from datetime import date
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest
from typer.testing import CliRunner

from kernelgate.cli import app
from kernelgate.errors import InputError
from kernelgate.gate import Policy, Verdict, compare
from kernelgate.gate.bisection import BisectResult, judge_step
from kernelgate.gate.finding import TimingRound
from kernelgate.gate.formats.data import to_json
from kernelgate.gate.formats.junit import to_junit
from kernelgate.gate.formats.markdown import to_markdown
from kernelgate.gate.formats.text import describe
from kernelgate.gate.waivers import Waiver
from kernelgate.records import RecordWriter
from kernelgate.records.model import KernelFacts, PlanLine, Shard, Timing
from support.records import case, record
from support.simulated_gpu import TORCH

UPGRADE, HOLD, UNKNOWN = Verdict
ID = "test_a.py::test_a"
SPILL = {"code": (KernelFacts("gemm", 64, local=16),)}
CLEAN = {"code": (KernelFacts("gemm", 64),)}


def timed(median, spread=1.0, name="gemm", gpu="H200", outcome="passed", **fields):
    timing = (Timing(name, median, spread, 50, gpu),) if median else ()
    return record(case(ID, outcome, timing=timing, **fields))


def rounds(*medians):
    return [TimingRound(frozenset({ID}), timed(100), timed(median)) for median in medians]


def waiver(outcome=None):
    return Waiver(ID, "we know", date(2999, 1, 1), outcome)


@pytest.mark.parametrize(
    ("baseline", "candidate", "verdict", "said"),
    [
        (timed(100), timed(105), UPGRADE, "+5.0%"),
        (timed(100), timed(50), UPGRADE, "-50.0%"),
        (timed(100), timed(105.1), UNKNOWN, "slower, not confirmed (passed)"),
        (timed(100, spread=11), timed(110), UPGRADE, "within the noise"),
        (timed(100), timed(110, spread=11), UPGRADE, "within the noise"),
        (timed(3, spread=0), timed(3.9, spread=0), UPGRADE, "+30.0%"),
        (timed(100), timed(900, gpu="A100"), UPGRADE, "different GPUs, H200 and A100"),
        (timed(None), timed(900), UPGRADE, "not compared: the baseline has none"),
        (timed(100), timed(None), UPGRADE, "not compared: the candidate has none"),
        (timed(100), timed(100, name="other"), UNKNOWN, "were [gemm], and are [other]"),
        (timed(100), timed(None, outcome="wrong"), HOLD, "passed -> wrong"),
    ],
)
def test_two_records_never_confirm_a_slowdown(baseline, candidate, verdict, said):
    comparison = compare(baseline, candidate)
    assert comparison.verdict is verdict
    assert said in describe(comparison)


@pytest.mark.parametrize(
    ("medians", "verdict", "settled"),
    [
        ((110,), UNKNOWN, False),
        ((110, 110), HOLD, True),
        ((100, 100), UPGRADE, True),
        ((110, 100), UNKNOWN, False),
        ((110, 100, 110), HOLD, True),
        ((110, 100, 100), UPGRADE, True),
        ((110, None), UNKNOWN, True),
        ((None,), UNKNOWN, True),
    ],
)
def test_two_rounds_must_agree(medians, verdict, settled):
    comparison = compare(timed(100), timed(110), rounds=rounds(*medians))
    assert (comparison.verdict, not comparison.to_time_again) == (verdict, settled)


def test_a_slowdown_in_the_noise_is_timed_again():
    assert compare(timed(100), timed(110, spread=20)).to_time_again == {ID}
    assert compare(timed(120, spread=20), timed(110)).to_time_again == {ID}
    assert not compare(timed(100), timed(104)).to_time_again
    assert compare(timed(100), timed(110, spread=20), rounds=rounds(110, 110)).verdict is HOLD


@pytest.mark.parametrize(
    ("policy", "waivers", "verdict"),
    [
        (Policy(), [], HOLD),
        (Policy(slowdown=15), [], HOLD),
        (Policy(code=False), [], HOLD),
        (Policy(slowdown=15, code=False), [], UPGRADE),
        (Policy(slowdown=None, code=False), [], UPGRADE),
        (Policy(), [waiver("slower")], HOLD),
        (Policy(), [waiver("code")], HOLD),
        (Policy(), [waiver("wrong")], HOLD),
        (Policy(), [waiver("slower"), waiver("code")], UPGRADE),
        (Policy(), [waiver()], HOLD),
    ],
)
def test_each_finding_needs_its_own_excuse(policy, waivers, verdict):
    sides = timed(100, **CLEAN), timed(110, **SPILL)
    comparison = compare(*sides, waivers=waivers, policy=policy, rounds=rounds(110, 110))
    assert comparison.verdict is verdict
    assert "16 bytes of local memory" in describe(comparison)
    assert [each.outcome for each, _ in comparison.idle_waivers] in ([], ["wrong"], [None])


def test_a_waiver_for_speed_covers_no_wrong_result():
    comparison = compare(timed(100), timed(None, outcome="wrong"), waivers=[waiver("slower")])
    assert (comparison.verdict, len(comparison.idle_waivers)) == (HOLD, 1)


def test_every_format_has_the_findings():
    name = "<b>`k`"
    old = timed(100, code=(KernelFacts(name, async_copies=8), KernelFacts("other", 32)))
    new = timed(110, code=(KernelFacts(name), KernelFacts("other", 40)))
    comparison = compare(old, new, rounds=rounds(111, 112))
    failure = ElementTree.fromstring(to_junit(comparison)).findall(".//failure")[1]
    assert failure.get("message") == "worse code; slower (passed)"
    for text in (describe(comparison), to_markdown(comparison), failure.text):
        assert f"{name}: Its async copies" in text
        assert "+10.0%; timed again +11.0%, +12.0%" in text
    assert "drifted (1)\n  other: Changed: registers 32 to 40." in describe(comparison)
    findings = json.loads(to_json(comparison))["cases"][0]["findings"]
    assert [(each["reading"], each["blocks"]) for each in findings] == [
        ("worse code", True),
        ("drift", False),
        ("slower", True),
    ]
    assert [each["candidate"]["median"] for each in findings[2]["times"]] == [110, 111, 112]


def test_bisect_does_not_take_one_regression_for_another():
    good, spilling, wrong = timed(100, **CLEAN), timed(200, **SPILL), timed(0, outcome="wrong")
    assert (
        judge_step(compare(good, wrong), compare(good, spilling, policy=Policy(None, code=False)))
        is BisectResult.GOOD
    )
    ends = compare(good, spilling, policy=Policy(slowdown=None))
    for other, finding in (
        (spilling, BisectResult.BAD),
        (good, BisectResult.GOOD),
        (wrong, BisectResult.NO_ANSWER),
        (timed(100), BisectResult.NO_ANSWER),
    ):
        assert judge_step(ends, compare(good, other), "code") is finding


def test_a_side_may_be_a_folder_of_shards(tmp_path, monkeypatch):
    def gate(*args):
        return CliRunner().invoke(app, ["gate", *args], catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    for side in ("old", "new"):
        for index in (1, 2):
            path = tmp_path / side / f"job-{index}" / "a.jsonl"
            path.parent.mkdir(parents=True)
            with closing(RecordWriter(path, record(shard=Shard(index, 2)).run)) as writer:
                writer.plan(PlanLine((f"{ID}1", f"{ID}2"), shards=(1, 2)))
                writer.add(case(f"{ID}{index}", "passed", shard=index))
    assert gate("old", "new/*/*.jsonl").exit_code == UPGRADE
    with pytest.raises(InputError, match="would overwrite"):
        gate("old", "new", "--json=new/job-1/a.jsonl")
    with pytest.raises(InputError, match="percentage from 0 up"):
        gate("old", "new", "--max-slowdown=nan")
    (tmp_path / "new/job-2/a.jsonl").unlink()
    done = gate("old", "new")
    assert (done.exit_code, "of the candidate, shard 2/2 is missing" in done.output) == (3, True)


SIMULATED = """
import os, pathlib, pytest, torch, cutlass

RUNS = pathlib.Path("..", "runs")
with RUNS.open("a") as log: print(cutlass.__version__, file=log)
SLOW_DAY = pathlib.Path("..", "slow day").exists()
kernel = cutlass.compile(torch.enqueue)

@pytest.mark.kernelgate_timed
def test_a(): kernel(110 if SLOW_DAY or cutlass.__version__ >= "4.7.2" else 100)
"""


@pytest.fixture
def simulated(project, wheelhouse, fake_driver, tmp_path):
    for patch in range(4):
        wheelhouse.add_dsl(f"4.7.{patch}")
    files = {"torch/__init__.py": TORCH, "torch/version.py": "__version__, cuda = '1', '13.0'"}
    ZipFile(wheelhouse.add("torch", "1", files)).extractall(site := tmp_path / "site")
    project.env["PYTHONPATH"] = os.pathsep.join([str(site), os.getenv("PYTHONPATH", "")])
    project.write(test_a=SIMULATED)
    (project.root / "pytest.ini").write_text("[pytest]\nkernelgate_preload =\n")
    project.env |= {
        "CUDA_VISIBLE_DEVICES": "0",
        "TMPDIR": str(tmp_path),
    }
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def command(name, first, second):
        sides = (f"cutlass-dsl-4.7.{patch}" for patch in (first, second))
        return project.run("kernelgate", name, *sides, "--", "test_a.py")

    return command


def test_a_reused_baseline_from_a_slow_day_hides_no_slowdown(simulated, tmp_path):
    (tmp_path / "slow day").touch()
    assert simulated("gate", 0, 2).returncode == UPGRADE
    (tmp_path / "slow day").unlink()
    (tmp_path / "runs").unlink()
    done = simulated("gate", 0, 2)
    assert (done.returncode, "the baseline is reused" in done.stdout) == (HOLD, True)
    assert "+10.0%; timed again +10.0%, +10.0%" in done.stdout
    patches = [version[-1] for version in (tmp_path / "runs").read_text().split()]
    assert patches == ["2", "0", "0", "2", "0", "2"]


def test_bisect_finds_a_slowdown(simulated):
    done = simulated("bisect", 1, 2)
    assert (done.returncode, "first bad release: cutlass-dsl-4.7.2" in done.stdout) == (0, True)
    assert "slower (passed)" in done.stdout
