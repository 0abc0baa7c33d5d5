"""Splitting a run, and what its parts add up to."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate.errors import InputError
from kernelgate.gate import Verdict, compare
from kernelgate.records import ROOT, Mutant, RecordWriter, read_record
from kernelgate.records.merge import merge
from kernelgate.records.model import Origin, PlanLine, Shard, parse_shard
from kernelgate.records.outcomes import Outcome
from kernelgate.records.shards import join, read_shards
from kernelgate.runner.isolation.messages import Planned
from kernelgate.runner.splitting import split
from support.records import case, record, save

IDS = ("t.py::a", "t.py::b", "t.py::c", "t.py::d")

SUITE = """
import pytest
from kernelgate.case.marks import mutants, same_kernel

@same_kernel("block")
@pytest.mark.parametrize("rows", range(3))
@pytest.mark.parametrize("block", [16, 32])
def test_kernel(block, rows): pass

@mutants(off_by_one="wrong")
def test_sum(mutant): assert not mutant

def test_alone(): pass
"""


def shard(index, count=2, outcome="passed", ids=IDS, **run):
    """The cases are dealt out in turn."""
    owners = {id: number % count + 1 for number, id in enumerate(ids)}
    cases = [case(id, outcome if n == index else "not-run", shard=n) for id, n in owners.items()]
    return record(*cases, shard=Shard(index, count), **{"started": str(index)} | run)


def whole(**run):
    return record(*(case(id, "passed") for id in IDS), **run)


def save_shard(made_up, path):
    owners = tuple(each.shard for each in made_up.results.values())
    with closing(RecordWriter(path, made_up.run)) as writer:
        writer.plan(PlanLine(tuple(made_up.results), shards=owners))
        for each in made_up.results.values():
            if each.outcome is not Outcome.NOT_RUN:
                writer.add(each)


@st.composite
def plans(draw):
    groups = draw(st.lists(st.none() | st.sampled_from("uvwxyz"), max_size=30))
    cases = {}
    for number, group in enumerate(groups):
        twin = draw(st.none() | st.integers(0, len(groups)))
        mutant = None if twin is None else Mutant(Outcome.WRONG, f"t{twin}")
        cases[f"t{number}"] = Planned(f"t{number}", "", "", group=group, mutant=mutant)
    return cases


@given(plans(), st.integers(1, 5), st.randoms())
def test_a_split_keeps_ties_whatever_the_order_and_the_groups_names(cases, count, random):
    shards = split(cases, count)
    assert shards.keys() == cases.keys()
    assert set(shards.values()) <= set(range(1, count + 1))
    for each in cases.values():
        tied = [id for id, other in cases.items() if each.group and other.group == each.group]
        tied += [each.mutant.twin] if each.mutant and each.mutant.twin in cases else []
        assert {shards[id] for id in tied} <= {shards[each.nodeid]}
    names = dict(zip("uvwxyz", random.sample("uvwxyz", 6), strict=True))
    shuffled = random.sample(list(cases.values()), len(cases))
    assert (
        split({c.nodeid: replace(c, group=names.get(c.group)) for c in shuffled}, count) == shards
    )


@given(st.lists(st.integers(1, 9), min_size=1, max_size=30), st.integers(1, 6))
def test_shards_differ_by_one_kernel_at_most(sizes, count):
    ids = [(f"t{group}-{n}", f"g{group}") for group, size in enumerate(sizes) for n in range(size)]
    loads = Counter(split({id: Planned(id, "", "", group=g) for id, g in ids}, count).values())
    assert max(loads.values()) - min(loads[n + 1] for n in range(count)) <= max(sizes)


@pytest.mark.parametrize("text", ["", "1", "0/2", "3/2", "1/0", "-1/2", "1/2/3", "a/b", "1/1001"])
def test_bad_shards(text):
    with pytest.raises(InputError, match="a shard is I/N"):
        parse_shard(text)


def test_a_file_is_named_once():
    named = Path("out/dsl-4.7.shard-2-of-3.jsonl")
    assert Shard(2, 3).file(Path("out/dsl-4.7.jsonl")) == Shard(2, 3).file(named) == named


def test_all_shards_are_one_run_even_on_different_drivers():
    joined = join([shard(2, driver="580"), shard(1, driver="575")])
    assert (joined.gaps, joined.run.shard) == ((), None)
    assert compare(whole(), joined).verdict is Verdict.UPGRADE


def without_plan(index, *cases):
    return record(*cases, shard=Shard(index, 2), toolchain=None)


@pytest.mark.parametrize(
    ("shards", "gap"),
    [
        ([shard(1)], "shard 2/2 is missing"),
        ([shard(n, 6) for n in (1, 2, 3, 4)], "shards 5/6, 6/6 are missing"),  # Both are empty.
        ([shard(1), shard(1)], "shard 2/2 is missing"),
        ([shard(1), shard(2), shard(2)], "shard 2/2 is given more than once"),
        ([shard(1), shard(2), shard(1, 1)], "the number of shards (2 and 1)"),
        ([shard(1), shard(2, ids=(*IDS, "t.py::e"))], "the cases that were collected"),
        ([shard(1), shard(2, packages={"torch": "2"})], "the packages (torch)"),
        ([shard(1), shard(2, commit="abc")], "kernelgate's commit (none and abc)"),
        ([shard(1, gpu="H100"), shard(2, gpu="H200")], "the GPU (H100 and H200)"),
        ([shard(1), shard(2, seed=1)], "the seed (0 and 1)"),
        ([shard(1, sources="a"), shard(2, sources="b")], "the tests' sources"),
        ([shard(1), shard(2, sanitizer="memcheck")], "the sanitizer (none and memcheck)"),
        ([shard(1), shard(2, version="4.7.2", env="cutlass-dsl-4.7.1")], "the toolchain"),
        (
            [shard(n, packages={"a": "1"}, origins={"a": Origin(f"git:{n}")}) for n in (1, 2)],
            "the packages (a)",
        ),
        ([shard(1), without_plan(2)], "shard 2/2 is from a run that collected no case"),
        (
            [shard(1), without_plan(2, case(ROOT, "machine-error", scope=True))],
            "shard 2/2 is from a run that collected no case",
        ),
    ],
)
def test_what_is_not_one_whole_run_is_unknown_even_on_both_sides(shards, gap):
    joined = join(shards)
    comparison = compare(joined, joined)
    assert comparison.verdict is Verdict.UNKNOWN
    assert sum(gap in doubt for doubt in comparison.doubts) == 2


def test_a_lone_shard_that_has_every_case_is_not_the_run():
    lone = shard(1, ids=IDS[:1])
    assert compare(lone, lone).verdict is Verdict.UNKNOWN
    assert merge([lone])[0].gaps == ("shard 2/2 is missing",)


@pytest.mark.parametrize(
    "shards",
    [
        [shard(1, outcome="wrong")],
        [shard(1, outcome="wrong"), shard(1, started="9"), shard(2)],
        [shard(1), without_plan(2, case(ROOT, "import-error", scope=True))],
    ],
)
def test_a_regression_holds_whatever_else_is_amiss(shards):
    assert compare(whole(), join(shards)).verdict is Verdict.HOLD


def outcomes(merged):
    return "".join(each.outcome[0] for each in merged.cases)


@pytest.mark.parametrize(
    ("records", "initials", "whole_run"),
    [
        ([shard(1), shard(2, outcome="wrong")], "pwpw", True),
        ([shard(1, outcome="wrong"), shard(2), shard(1, started="3")], "pppp", True),
        ([shard(1), shard(2), shard(2, 4, "wrong", started="3")], "pwpp", False),
        ([shard(1, outcome="wrong", gpu="H100"), shard(2)], "wpwp", False),
        ([whole(started="0", packages={"torch": "1"}), shard(2)], "npnp", False),
        ([shard(1, outcome="wrong"), whole(started="2")], "pppp", True),
    ],
)
def test_what_a_report_shows(records, initials, whole_run):
    (merged,) = merge(records)
    assert (outcomes(merged), not merged.gaps) == (initials, whole_run)


def test_a_side_is_a_file_a_folder_or_a_pattern(tmp_path):
    for index in (1, 2):
        save_shard(shard(index), tmp_path / "side" / f"job{index}" / f"e.shard-{index}-of-2.jsonl")
    for name in ("side", "side/*/e.shard-*.jsonl"):
        assert outcomes(read_shards(f"{tmp_path}/{name}")) == "pppp"
    assert outcomes(read_shards(f"{tmp_path}/side/job1/e.shard-1-of-2.jsonl")) == "pnpn"
    assert read_shards(str(save(whole(), tmp_path / "a[1].jsonl"))) == whole()
    with pytest.raises(InputError, match="there is no record in"):
        read_shards(f"{tmp_path}/side/other.*.jsonl")
    save(whole(), tmp_path / "side" / "e.jsonl")
    with pytest.raises(InputError, match=r"e\.jsonl is not a shard"):
        read_shards(f"{tmp_path}/side")
    save_shard(shard(1, version="4.8.0"), tmp_path / "side" / "e.jsonl")
    with pytest.raises(InputError, match="a side is one env"):
        read_shards(f"{tmp_path}/side")


def test_green_shards_pass_the_gate_only_together(project):
    project.write(test_a=SUITE)
    assert project.pytest("--kernelgate-shard=1/2").returncode == 0
    gate = ("kernelgate", "gate", "run.shard-*.jsonl", "run.shard-*.jsonl", "--require=compile")
    gate += ("--no-kernels",)
    done = project.run(*gate)
    assert (done.returncode, "shard 2/2 is missing" in done.stdout) == (3, True)
    done = project.pytest("--kernelgate-shard=2/2", "-n1", "--dist=loadgroup")
    assert done.returncode == 0
    assert "shard 2/2 has 4 of 9 cases" in done.stdout
    assert project.run(*gate).returncode == 0
    parts = [read_record(path) for path in sorted(project.root.glob("*.jsonl"))]
    ran = [{c.id for c in part.results.values() if c.outcome != "not-run"} for part in parts]
    assert ran[1] == {"test_a.py::test_alone", *(f"test_a.py::test_kernel[32-{n}]" for n in "012")}
    assert not ran[0] & ran[1]
    assert parts[0].results.keys() == ran[0] | ran[1]


def test_an_empty_shard_is_not_green_and_a_broken_module_is_in_every_shard(project):
    project.write(test_a="def test_a(): pass")
    done = project.pytest("--kernelgate-shard=2/2")
    assert (done.returncode, "has 0 of 1 cases" in done.stdout) == (5, True)
    project.write(test_b="import absent")
    assert [project.pytest(f"--kernelgate-shard={n}/2").returncode for n in (1, 2)] == [1, 1]
    joined = read_shards(str(project.root))
    assert (outcomes(joined), joined.gaps) == ("ip", ())


def test_a_shard_needs_a_record(project):
    done = project.run("pytest", "--kernelgate-shard=1/2")
    assert (done.returncode, "add --kernelgate FILE" in done.stdout) == (4, True)


def test_a_header_cannot_name_an_impossible_shard(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"type": "run", "format": 1, "env": "e", "shard": {"index": 3, "count": 2}}\n')
    with pytest.raises(InputError, match="there is no shard 3/2"):
        read_record(path)
