from dataclasses import replace

import pytest

from kernelgate.errors import InputError
from kernelgate.records import Identity
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.model import ErrorMap
from kernelgate.records.outcomes import Outcome
from kernelgate.records.wrong_answers import map_of
from support.records import case, record

TOML = """
[[issue]]
id = "i"
title = "t"
toolchain = "cutlass-dsl"
versions = ["4.7.0", "4.9"]
libraries = "cu12"
cases = ["t.py::a[n=*]"]
outcome = "wrong"
message = "got 8"
cause = "c"
workaround = "w"
link = "https://example.org/1"
"""
FAILED = case("t.py::a[n=1]", "wrong", message="visits: got 8")
DSL = Identity("cutlass-dsl", "4.7.0", "cu12")


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "issues.toml").write_text(text)
        return read_known_issues(tmp_path / "issues.toml")[0]

    return read


@pytest.mark.parametrize(
    ("failed", "toolchain", "matches"),
    [
        (FAILED, DSL, True),
        (FAILED, replace(DSL, version="4.9.0"), True),
        (FAILED, replace(DSL, version="4.8.0"), False),
        (FAILED, replace(DSL, libraries="cu13"), False),
        (FAILED, replace(DSL, name="tilelang"), False),
        (FAILED, None, False),
        (replace(FAILED, id="t.py::an"), DSL, False),
        (replace(FAILED, message="got 2"), DSL, False),
        (case(FAILED.id, "hang", message="got 8"), DSL, False),
    ],
)
def test_everything_must_match(read, failed, toolchain, matches):
    assert read(TOML).explains(failed, toolchain) is matches


WRONG = "y[3]: got 0.5123456789, want -inf (2 of 64 wrong)"
VARIES = "a second launch changes output 1 (shape [64]) at [0]: {}, then {} ({} of 64 differ)"
MAP = ErrorMap((64,), rows=("#...",))


@pytest.mark.parametrize(
    ("message", "fields", "matches"),
    [
        (f"AssertionError: {WRONG}; bound 0.01\nassert 1", {}, True),
        (WRONG.replace("6789", "6999"), {}, True),
        (WRONG.replace("0.51234", "0.51235"), {}, False),
        (WRONG.replace("(2 of", "(12 of"), {}, False),
        (WRONG.replace("y[", "xy["), {}, False),
        (WRONG, {"error_map": MAP}, True),
        (WRONG, {"error_map": replace(MAP, rows=(".#..",))}, False),
        (VARIES.format("nan", "-1.5e-07", 9) + ". That is a race", {}, True),
        (VARIES.format(1, 2, 9).replace("output 1", "output 2"), {}, False),
        ("y[9]: got 4, want 1 (7 of 64 wrong)", {}, False),
        ("y[9]: got 4, want 1 (7 of 64 wrong)", {"extra": {"seed": 5}}, True),
        ("z[9]: got 4, want 1 (7 of 64 wrong)", {"extra": {"seed": 5}}, False),
        ("y[9]: got 4, want 1 (7 of 32 wrong)", {"extra": {"seed": 5}}, False),
        (VARIES.format(1, 2, 9).replace("output 1", "output 2"), {"extra": {"seed": 5}}, False),
    ],
)
def test_the_answer_must_be_a_listed_one(read, message, fields, matches):
    listed = f"answers = {[WRONG, VARIES.format(*'***')]}\n"
    listed += f"error_maps = {[map_of(replace(FAILED, error_map=MAP))]}"
    issue = read(TOML.replace('message = "got 8"', listed))
    assert issue.explains(replace(FAILED, message=message, **fields), DSL) is matches


def test_a_failure_has_the_seed_only_if_it_drew_its_inputs_from_it(project):
    project.write(
        test_seeds="""
        import torch
        def test_drawn(gpu): assert torch.rand(()) > 1
        def test_fixed(gpu): assert torch.ones(()) > 1
        """
    )
    project.pytest("--kernelgate-seed=5", preload="torch")
    seeds = {each.id: (each.extra or {}).get("seed") for each in project.record.cases}
    assert seeds == {"test_seeds.py::test_drawn": 5, "test_seeds.py::test_fixed": None}


def test_a_fix_in_one_build_leaves_the_others_and_its_older_versions(read):
    issue = read(TOML.replace('libraries = "cu12"', 'fixed_in_build = "4.9 cu13"'))
    builds = [
        (version, build) for version in ("4.7.0", "4.9.0") for build in ("cu12", "cu13", None)
    ]
    free = [each for each in builds if not issue.affects(Identity("cutlass-dsl", *each))]
    assert free == [("4.9.0", "cu13")]
    with pytest.raises(InputError, match="a version and a build"):
        read(TOML.replace('libraries = "cu12"', 'fixed_in_build = "cu13"'))


def test_an_open_issue_covers_later_versions_only(read):
    issue = read(TOML.replace('versions = ["4.7.0", "4.9"]', 'open_since = "4.7.0"'))
    assert issue.affects(replace(DSL, version="4.10.0"))
    assert not issue.affects(replace(DSL, version="4.6.3"))


@pytest.mark.parametrize(
    ("failure", "enough"),
    [
        ("wrong", {"passed"}),
        ("error", {"passed"}),
        ("compile-error", {"passed", "compiled"}),
        ("import-error", {"passed", "compiled", "lowered"}),
    ],
)
def test_an_issue_is_gone_when_all_its_cases_get_past_the_failure(read, failure, enough):
    issue, passed = read(TOML.replace('"wrong"', f'"{failure}"')), case("t.py::a[n=2]", "passed")
    records = {each: record(passed, case(FAILED.id, each), version="4.7.0") for each in Outcome}
    assert {each for each in Outcome if issue.fixed_in(records[each])} == enough
    assert not issue.is_gone(record(case("t.py::other", "passed")))


def test_a_folder_is_read_whole(tmp_path):
    with pytest.raises(InputError, match=r"has no \.toml file"):
        read_known_issues(tmp_path)
    (tmp_path / "more").mkdir()
    (tmp_path / "a.toml").write_text(TOML)
    (tmp_path / "more/b.toml").write_text(TOML.replace('"i"', '"j"'))
    assert [issue.id for issue in read_known_issues(tmp_path)] == ["i", "j"]
    (tmp_path / "c.toml").write_text(TOML)
    with pytest.raises(InputError, match="same id, 'i'"):
        read_known_issues(tmp_path)


def test_only_an_issue_that_is_not_reported_needs_no_link(read):
    unlinked = TOML.replace('link = "https://example.org/1"', "")
    assert read(unlinked + 'link_kind = "not reported"').upstream == "not reported"
    assert read(TOML + 'link_kind = "reported as"').upstream == "reported as https://example.org/1"
    with pytest.raises(InputError, match="web address"):
        read(unlinked)


def test_a_file_saved_on_windows(read):
    assert read("\ufeff" + TOML.replace("\n", "\r\n")) == read(TOML)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("libraries", "librarys", "unknown field 'librarys'"),
        ('"4.9"', "4.9", "versions must be of type str"),
        ('"4.9"', '"newest"', "Invalid version"),
        ('"got 8"', '""', "must not be empty"),
        ('"wrong"', '"passed"', "not a failure"),
        ("https://example.org/1", "javascript:alert(1)", "web address"),
        ("[[issue]]", "[[issue", "line 2"),
    ],
)
def test_a_mistake_is_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(TOML.replace(old, new))


RECORDED = '[recorded]\ncutlass-dsl = ["4.6.0", "4.7.0", "4.9", "5.0"]\n'


@pytest.mark.parametrize(
    ("version", "inherits"),
    [("4.8.0", True), ("4.7.0", False), ("4.6.5", False), ("4.9.1", False), ("5.1", False)],
)
def test_a_version_with_no_record_inherits_what_its_neighbours_share(read, version, inherits):
    assert read(RECORDED + TOML).is_inherited(replace(DSL, version=version)) is inherits
    assert not read(TOML).is_inherited(replace(DSL, version=version))


@pytest.mark.parametrize(
    ("condition", "explains"),
    [
        ('answers = ["visits: got 8"]', True),
        ('answers = ["visits: got *"]', False),
        ('message = "got 8"', False),
    ],
)
def test_an_inherited_issue_explains_only_its_exact_answer(read, condition, explains):
    issue = read(RECORDED + TOML.replace('message = "got 8"', condition))
    assert issue.explains(FAILED, DSL)
    assert issue.explains(FAILED, replace(DSL, version="4.8.0")) is explains
