"""The libraries in the report's files, in its page and in `kernelgate known`."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from kernelgate.commands.known import describe_known, pinned
from kernelgate.commands.known.libraries import Libraries
from kernelgate.commands.report import report
from kernelgate.gate.libraries import rows
from kernelgate.records.library_records import SUFFIX, write_library_record
from kernelgate.records.model import Sample, Unit
from kernelgate.report import write_report
from kernelgate.report.libraries import library_versions
from support.browser import PHONE, browser, tab, visit
from support.libraries import cause, library, library_record
from support.records import case, record, save
from support.stages import real, simulated

__all__ = ["browser", "tab", "visit"]

SAMPLE = Sample(1, Unit.FILE, drawn=2, among=1800)
TRACED = cause("boom", "toolchain", workaround="Pin `4.7`.", link="https://example.invalid/1")
OWN = record(case("mine.py::a", "passed"))
GREEN, AMBER, RED, GREY = "#1a7f37", "#8a5a00", "#b3211a", "#66707b"


def result(release, state, message="boom", **fields):
    compiled = [simulated("a", "a"), simulated("b", "b")]
    ran = [real("a", "a"), real("b", "b")]
    if state == "fails":
        ran[1] = replace(real("b", outcome="error"), message=message)
    stages = [compiled] if state == "compiles" else [compiled, ran]
    made = library_record(*stages, release=release, declares=">=4.7,<5", sample=SAMPLE)
    return replace(made, **fields)


def table(*records):
    return rows(records, {"lib": library(TRACED)})


MIXED = table(
    result("4.7.1", "works"),
    result("4.8.0", "fails"),
    result("4.9.0", "compiles"),
    result("5.0.0", "fails", "another"),
)
SUMMARY = (
    "Works on 4.7.1. Compiles on 4.9.0, and was not run there. "
    "Fails on 4.8.0, which it declares. Fails on 5.0.0, which it does not declare."
)


def test_the_files_lead_with_the_releases_their_evidence_and_whose_bug_it_is(tmp_path):
    write_report([OWN], (), tmp_path, MIXED)
    matrix, schema = (
        json.loads((tmp_path / f"matrix{n}.json").read_text()) for n in ("", ".schema")
    )
    jsonschema.validate(matrix, schema)
    assert "libraries" not in schema["required"]
    (lib,) = matrix["libraries"]
    assert (lib["summary"], lib["refuted_by"], lib["not_recorded"]) == (
        SUMMARY,
        ["4.8.0"],
        ["4.7.0"],
    )
    assert [[c["blame"] for c in each.get("causes", ())] for each in lib["results"]] == [
        [],
        ["toolchain"],
        [],
        ["untraced"],
    ]
    for name in ("compatibility.md", "index.html"):
        lead = (tmp_path / name).read_text().partition("Which toolchain version")[0]
        assert lead.count("2 of 1,800 cases (up to 1 of each file, seed 0)") >= 4
        assert "That range is false" in lead
        assert "compiles, not run" in lead
        assert "1 case on 4.8.0" in lead
        assert "https://example.invalid/1" in lead
    assert "Pin <code>4.7</code>." in lead


def test_an_untraced_failure_does_not_call_the_declared_range_false(tmp_path):
    write_report([], (), tmp_path, table(result("4.7.1", "works"), result("4.8.0", "fails", "?")))
    text = (tmp_path / "compatibility.md").read_text()
    assert "Not traced yet" in text
    assert "false" not in text


def badge(folder, *records):
    write_report([], (), folder, table(*records))
    svg = ElementTree.parse(folder / "badges/lib.svg").getroot()
    return svg.get("aria-label"), svg.find("{*}rect").get("fill")


@pytest.mark.parametrize(
    ("release", "state", "words", "colour"),
    [
        ("4.8.0", "works", "works on 4.7.1, 4.8.0", GREEN),
        ("4.8.0", "compiles", "works on 4.7.1; only compiled on 4.8.0", GREY),
        ("4.8.0", "fails", "works on 4.7.1; fails on 4.8.0", RED),
        ("5.0.0", "fails", "works on 4.7.1; fails on 5.0.0", AMBER),
    ],
)
def test_a_badge_is_of_the_newest_version(tmp_path, release, state, words, colour):
    older = result("4.7.1", "fails", version="0.9")
    shown = badge(tmp_path, older, result("4.7.1", "works"), result(release, state))
    assert shown == (f"lib 1.0: cutlass-dsl: {words} (2 of 1,800 cases)", colour)


def test_a_long_badge_keeps_its_failures_and_its_sample(tmp_path):
    many = [result(f"4.7.{number}", "works") for number in range(20)]
    text, _ = badge(tmp_path, *many, result("4.8.0", "fails"))
    assert text.endswith("releases: works on 20; fails on 1 (2 of 1,800 cases)")


def test_a_report_has_only_the_libraries_whose_records_it_is_given(tmp_path):
    save(OWN, tmp_path / "own.jsonl")
    report([tmp_path], (), {"lib": library()}, tmp_path / "own")
    assert "libraries" not in json.loads((tmp_path / "own/matrix.json").read_text())
    assert "each library" not in (tmp_path / "own/index.html").read_text()

    write_library_record(result("4.8.0", "fails"), tmp_path / f"lib-1.0.env{SUFFIX}")
    save(record(case("t.py::a", "compiled"), version="4.8.0"), tmp_path / "lib-1.0.env.gpu.jsonl")
    text = report([tmp_path], (), {"lib": library()}, tmp_path / "both")
    assert text.startswith("lib 1.0: Fails on 4.8.0, which it declares.")
    assert len(json.loads((tmp_path / "both/matrix.json").read_text())["columns"]) == 1


def test_text_stays_text_and_the_page_fits_a_phone(visit, tmp_path):
    text = "<img src=x> `<b>` [a](http://b) | " + "w" * 150
    hostile = result("4.8.0", "fails", text, notes=(text,), left_out={text: text})
    older = [result("4.7.1", "works", version=version) for version in ("0.1", "0.2")]
    index = write_report([], (), tmp_path, table(hostile, *older))
    html = MarkdownIt("gfm-like", {"linkify": False}).render(
        index.with_name("compatibility.md").read_text()
    )
    assert not any(tag in html for tag in ("<img", "<b>", "<a "))
    page = visit(index, "library=lib", size=PHONE)
    assert page.locator(".library-version:visible h2").all_inner_texts() == ["lib 1.0", "lib 0.2"]
    page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true; })")
    assert text in page.inner_text(".causes")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    for name in page.locator("nav a").all():  # There is no env to show, and no view may break.
        name.click()


@pytest.fixture
def known(monkeypatch):
    monkeypatch.setattr(pinned, "recorded", lambda toolchain: [])
    return lambda text: describe_known([text], (), Libraries(["lib", "other"], MIXED))


@pytest.mark.parametrize("text", ["lib", "LIB==1.0", "lib[extra]>=0.5"])
def test_known_describes_a_library(known, text):
    lines = [line.strip() for line in known(text).splitlines()]
    assert lines[1:3] == [SUMMARY, "The declared range is false: it admits 4.8.0."]
    assert lines[4].startswith("4.7.1: works. 2 of 1,800 cases")
    at = lines.index("the toolchain's bug: About boom")
    assert lines[at + 1 : at + 3] == ["error: 1 case on 4.8.0", "workaround: Pin `4.7`."]


def test_known_gives_releases_with_the_same_result_one_line(monkeypatch):
    monkeypatch.setattr(pinned, "recorded", lambda toolchain: [])
    (row,) = MIXED
    first = row.results[0]
    twin = replace(first, record=replace(first.record, release="4.9.0", env="cutlass-dsl-4.9.0"))
    libraries = Libraries(["lib"], [replace(row, results=(*row.results, twin))])
    assert "\n  4.7.1, 4.9.0: works. 2 of 1,800 cases" in describe_known(["lib"], (), libraries)


def test_known_says_what_has_no_record(known):
    assert known("lib==2").startswith("lib==2: no run of it is recorded. There is one of 1.0.")
    assert known("other").startswith("other: no run of it is recorded.\n")


def test_known_lists_under_a_release_the_libraries_that_it_breaks(known):
    broken = known("cutlass-dsl-4.8")
    assert "Libraries that fail on it:\n    lib 1.0 on cutlass-dsl-4.8.0: fails" in broken
    assert "the toolchain's bug (1 case): About boom" in broken
    assert "no failure on record:\n    lib 1.0 on cutlass-dsl-4.7.1: works" in known(
        "cutlass-dsl-4.7"
    )
    for other in ("cutlass-dsl-4.8-cu13", "cutlass-dsl-4.6", "triton-4.8"):
        assert "Libraries" not in known(other)


def test_causes_that_share_a_title_each_keep_their_example():
    faults = [case(f"t.py::{name}", "fault", message="illegal address") for name in "ab"]
    (version,) = library_versions(table(library_record(None, faults)))
    assert [(each.example, where) for each, where in version.causes] == [
        ("t.py::a", "1 case on 4.7.1"),
        ("t.py::b", "1 case on 4.7.1"),
    ]
