"""A library's result on each release, from made-up runs."""

import gzip
from dataclasses import replace

import pytest

from kernelgate.errors import InputError
from kernelgate.gate.libraries import Status, rows
from kernelgate.gate.library_stages import cases_for_gpu
from kernelgate.records.libraries import Blame, read_libraries
from kernelgate.records.library_records import (
    SUFFIX,
    read_library_records,
    write_library_record,
)
from kernelgate.records.model import Sample, Unit, Usage
from kernelgate.records.outcomes import Phase
from kernelgate.runner.sampling import draw
from support.libraries import cause, library, library_record
from support.records import case, record
from support.stages import DSL, digest, real, simulated

#: `b` covers the kernels of `a` too.
COMPILED = [simulated("a", "x"), simulated("b", "x y"), simulated("c", "z")]
PASSED = [real("b", "x y"), real("c", "z")]
BROKEN = [case(".", "import-error", scope=True, message="No module named 'old'")]


def row(*records, traced=()):
    return rows(records, {"lib": library(*traced)})[0]


def failing(name, outcome="error", message="it broke", **fields):
    return case(f"t.py::{name}", outcome, message=message, **fields)


def test_the_gpu_gets_a_cover_of_the_kernels_and_all_that_was_not_followed():
    unfollowed = [failing("d"), simulated("e", "x", stopped="t.py:1: KeyError: 3")]
    skipped = [case(f"t.py::f[{n}]", "skipped") for n in (1, 2)]
    first = record(*COMPILED, *unfollowed, *skipped, arch=None)
    assert cases_for_gpu(first) == {f"t.py::{name}" for name in ("b", "c", "d", "e", "f[1]")}
    # Another kernel than was predicted, and a case that the GPU does not skip.
    ran = record(real("b", "x2 y"), real("c", "z"), real("e", "x2"), real("f[1]"))
    assert cases_for_gpu(first, [ran]) == {"t.py::a", "t.py::f[2]"}


@pytest.mark.parametrize(
    ("runs", "status"),
    [
        ([COMPILED], "compiles"),
        ([COMPILED, PASSED], "works"),
        ([None, PASSED], "works"),
        ([COMPILED, [real("b", "x2 y"), real("c", "z")], [real("a", "x2")]], "works"),
        ([[*COMPILED, failing("d")], [*PASSED, real("d", "x")]], "works"),
        ([COMPILED, [*PASSED, failing("d", xfail=True)]], "works"),
        ([[*COMPILED, failing("d")], [*PASSED, case("t.py::d", "skipped")]], "fails"),
        ([COMPILED, [real("b", "x y", "wrong"), real("c", "z")]], "fails"),
        ([COMPILED, [real("b", "x y", "flaky"), real("c", "z")]], "fails"),
        ([COMPILED, BROKEN], "fails"),
        ([BROKEN], "fails"),
        ([COMPILED, [real("b", "x2 y"), real("c", "z")]], "not judged"),
        ([COMPILED, PASSED[:1]], "not judged"),
        ([COMPILED, [real("b", "x y"), case("t.py::c", "skipped")]], "not judged"),
        ([COMPILED, [real("b", "x y"), case("t.py::c", "not-run")]], "not judged"),
        ([COMPILED, [case(".", "machine-error", scope=True)]], "not judged"),
        ([COMPILED, [real("a"), real("b"), real("c")]], "not judged"),
        ([[*COMPILED, simulated("d", "x", stopped="t.py:1: KeyError: 3")]], "not judged"),
        ([[*COMPILED, failing("d", "hang", phase=Phase.LAUNCH)]], "not judged"),
        ([[*COMPILED, failing("d", "hang", phase=Phase.COMPILE)]], "fails"),
        ([COMPILED, [*PASSED, failing("d", "hang", phase=Phase.LAUNCH)]], "fails"),
        ([[case("t.py::a", "skipped")]], "not judged"),
        ([None, [real("a")]], "not judged"),
        ([[]], "not judged"),
    ],
)
def test_a_release_works_only_by_evidence(runs, status):
    (result,) = row(library_record(*runs)).results
    assert result.status == status
    assert status != "not judged" or result.gaps


def test_kernels_of_another_toolchain_are_no_evidence():
    other = case("t.py::a", "passed", toolchains={"triton": Usage((digest("x"),), launched=True)})
    unhooked = replace(other, toolchains={DSL: Usage((digest("x"),), True, unhooked=("builds",))})
    for each in (other, unhooked):
        assert row(library_record(None, [each])).results[0].status is Status.UNJUDGED


@pytest.mark.parametrize("instead", [[case("t.py::c", "skipped")], [], [failing("c", xfail=True)]])
def test_a_release_does_not_work_by_losing_cases_that_another_runs(instead):
    whole = library_record(None, PASSED)
    less = library_record(None, [PASSED[0], *instead], release="4.8.0")
    assert [each.status for each in row(whole, less).results] == ["works", "not judged"]


def test_a_failure_that_is_expected_on_every_release_counts_against_none():
    cases = [*PASSED, failing("d", xfail=True)]
    found = row(library_record(None, cases), library_record(None, cases, release="4.8.0"))
    assert [each.status for each in found.results] == ["works", "works"]


def test_each_failure_is_traced_only_by_a_cause_that_fits_it_exactly():
    failures = [failing("d[1]"), failing("d[2]"), failing("e"), failing("d[3]", "crash")]
    failures += [failing(f"d[{n}]", message=f"size {n} is odd") for n in (4, 5, 6)]
    traced = [
        cause("broke", "toolchain", cases=("t.py::d[*]",)),
        cause("odd", releases="==4.9.0"),
        cause("odd", versions="==2"),
    ]
    (result,) = row(library_record([*COMPILED, *failures]), traced=traced).results
    assert [(each.blame, each.extent) for each in result.causes] == [
        (Blame.UNTRACED, "3 cases"),
        (Blame.TOOLCHAIN, "2 cases"),
        (Blame.UNTRACED, "1 case"),
        (Blame.UNTRACED, "1 case"),
    ]


@pytest.mark.parametrize(
    ("last", "blame", "status"),
    [
        (failing("d"), "kernelgate", "compiles"),
        (case("u.py", "error", message="broke", scope=True), "kernelgate", "not judged"),
        (simulated("d", "x", stopped="t.py:1: broke"), "kernelgate", "compiles"),
        (simulated("d", "x", stopped="t.py:1: broke"), "library", "fails"),
    ],
)
def test_only_kernelgates_own_bug_does_not_count_against_a_release(last, blame, status):
    (result,) = row(library_record([*COMPILED, last]), traced=[cause("broke", blame)]).results
    assert (result.status, len(result.causes)) == (status, 1)


def test_the_tally_counts_the_cases_that_stopped_early():
    (result,) = row(library_record([*COMPILED, simulated("d", "x", stopped="broke")])).results
    assert "compiled, not run; 1 of them stopped early." in result.evidence


def test_a_kernel_that_fails_on_the_gpu_does_not_work_whoever_is_blamed():
    ran = [PASSED[0], replace(real("c", "z", "error"), message="broke")]
    (result,) = row(library_record(COMPILED, ran), traced=[cause("broke", "kernelgate")]).results
    assert (result.status, len(result.gaps)) == ("not judged", 1)


def test_kernelgates_own_bug_does_not_excuse_cases_that_were_not_collected():
    whole = library_record([*COMPILED, failing("d")])
    less = library_record([COMPILED[0], failing("d")], release="4.8.0")
    found = row(whole, less, traced=[cause("broke", "kernelgate")])
    assert [each.status for each in found.results] == ["compiles", "not judged"]


def test_a_release_that_the_machine_failed_on_says_nothing_of_the_others():
    skipping = library_record([*COMPILED, case("t.py::d", "skipped")])
    lost = library_record([case(".", "machine-error", scope=True)], release="4.8.0")
    assert [each.status for each in row(skipping, lost).results] == ["compiles", "not judged"]


def test_a_case_that_no_other_release_ran_does_not_make_a_range_false():
    broken = library_record([*COMPILED, failing("d")])
    unfinished = library_record([*COMPILED, case("t.py::d", "not-run")], release="4.8.0")
    assert row(broken, unfinished, traced=[cause("broke")]).refuted_by == []


def test_the_tests_that_any_release_left_out_are_named():
    both = {"a.py": "Slow."}
    first = replace(library_record(COMPILED), left_out=both | {"b.py": "It crashes."})
    last = replace(library_record(COMPILED, release="4.8.0"), left_out=both)
    assert row(first, last).left_out == both | {"b.py": "It crashes. Only on cutlass-dsl-4.7.1."}


def test_a_range_is_false_only_for_a_traced_cause_that_depends_on_the_release():
    always, sometimes = failing("d", message="always"), failing("e", message="sometimes")
    records = [
        library_record([*COMPILED, always, simulated("e", "x")], release="4.7.0", declares="<4.9"),
        library_record([*COMPILED, always, sometimes], release="4.8.0", declares="<4.9"),
        library_record(BROKEN, release="4.8.1", declares="<4.9"),
        library_record(BROKEN, release="4.9.0", declares="<4.9"),
    ]
    assert row(*records).refuted_by == []
    traced = [cause("always"), cause("sometimes"), cause("old", outcome="import-error")]
    found = row(*records, traced=traced)
    assert [each.record.release for each in found.refuted_by] == ["4.8.0", "4.8.1"]
    assert found.not_recorded == ["4.7.1"]


def test_the_evidence_states_the_sample():
    sampled = library_record(COMPILED, PASSED, sample=Sample(1, Unit.FILE, 0, 3, 18_000))
    assert row(sampled).results[0].evidence == (
        "3 of 18,000 cases (up to 1 of each file, seed 0): 2 passed; 1 compiled, not run. "
        "3 of 3 kernels passed on GPU (sm_90a)"
    )


@pytest.mark.parametrize(("per", "drawn"), [(Unit.FUNCTION, 10), (Unit.FILE, 4)])
def test_a_sample_depends_only_on_its_seed_and_on_each_id(per, drawn):
    ids = [f"{file}.py::{test}[{n}::x]" for file in "tu" for test in "ab" for n in range(30)]
    ids += ["t.py::c", "u.py::C::c"]
    kept, sample = draw(ids, Sample(2, per))
    assert (len(kept), sample.drawn, sample.among) == (drawn, drawn, 122)
    assert draw(ids[::-1], sample)[0] == kept == draw(kept, sample)[0]
    assert draw(ids, Sample(1, per))[0] < kept != draw(ids, Sample(2, per, seed=1))[0]


def test_a_record_of_many_cases_is_small_and_reads_back(tmp_path):
    many = library_record([*(simulated(f"a[{n}]", f"x{n}") for n in range(3000)), failing("d")])
    write_library_record(many, path := tmp_path / f"lib{SUFFIX}")
    assert read_library_records(tmp_path) == [many]
    assert path.stat().st_size < 1000


@pytest.mark.parametrize(
    "data",
    [b"text", gzip.compress(b"[]"), gzip.compress(b'{"format": 1}')],
    ids=["plain", "list", "no-fields"],  # gzip stores the time, so its bytes are no id.
)
def test_a_damaged_record_is_refused(tmp_path, data):
    (tmp_path / f"lib{SUFFIX}").write_bytes(data)
    with pytest.raises(InputError, match="cannot read"):
        read_library_records(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "toolchain is missing"), ("test = []", "unknown field"), ("tests = ['../x']", "inside")],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (tmp_path / "lib.toml").write_text(text and f"\ufefftoolchain = 'triton'\r\n{text}")
    with pytest.raises(InputError, match=message):
        read_libraries(tmp_path)


def test_a_folder_of_libraries_that_does_not_exist_is_refused(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        read_libraries(tmp_path / "typo")
