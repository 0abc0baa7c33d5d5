import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from kernelgate.known_issues import read_known_issues
from kernelgate.outcomes import Outcome
from kernelgate.records import Identity, Mutant
from kernelgate.report import build_matrix, write_report
from kernelgate.report.matrix import tables
from support.records import case, record, save

ISSUES = read_known_issues()
OPTIN = ISSUES[0].cases[0]
A, B = "suites/schedulers/t.py::a", "suites/schedulers/t.py::b"


@pytest.mark.parametrize(
    ("cases", "status"),
    [
        ([case(A, "passed"), case(B, "compiled")], "passed"),
        ([case(A, "compiled")], "not run"),
        ([case(A, "skipped")], "not tested"),
        ([case(A, "passed"), case(B, "flaky")], "failed"),
        ([case(A, "passed"), case(B, "not-run")], "incomplete"),
        ([case(A, "passed"), case(OPTIN, "wrong", message="got 8, want 1")], "known issues"),
        ([case(A, "passed"), case(OPTIN, "hang")], "failed"),
    ],
)
def test_status_of_a_cell(cases, status):
    assert build_matrix([record(*cases)], ISSUES).columns[0].cells[0].status == status


def test_columns_follow_versions_and_show_what_was_not_tested():
    records = [
        record(case(A, "passed"), version="4.10.0"),
        record(case("mine.py::a", "passed"), version="4.9.0"),
        record(case(".", "import-error", scope=True), version="4.8.0"),
    ]
    matrix = build_matrix(records, ISSUES)
    assert [row.suite for row in matrix.rows] == ["(the env itself)", "mine.py", "schedulers"]
    assert [[cell.status for cell in column.cells] for column in matrix.columns] == [
        ["failed", "not tested", "not tested"],
        ["not tested", "passed", "not tested"],
        ["not tested", "not tested", "passed"],
    ]


def test_each_toolchain_has_a_table_of_its_own_suites():
    other = record(case("suites/reduce_tails/t.py::a", "passed"))
    other = replace(other, run=replace(other.run, toolchain=Identity("tilelang", "0.1.9")))
    made = tables(build_matrix([other, record(case(A, "passed"))], ISSUES))
    assert [(table.toolchain, [row.suite for row in table.rows.values()]) for table in made] == [
        ("cutlass-dsl", ["schedulers"]),
        ("tilelang", ["reduce_tails"]),
    ]


def test_a_pass_on_one_gpu_is_no_coverage_of_another():
    matrix = build_matrix([record(case(A, "passed"), case(B, "lowered", target="gfx942"))], ISSUES)
    assert list(map(str, matrix.rows)) == ["schedulers for gfx942", "schedulers for sm_90a"]
    assert [cell.status for cell in matrix.columns[0].cells] == ["not run", "passed"]


def test_mutants_are_counted_apart():
    planted = case(B, "hang", mutant=Mutant(Outcome.HANG, twin=A))
    (column,) = build_matrix([record(case(A, "passed"), planted)], ISSUES).columns
    assert column.cells[0].counts == {"passed": 1}
    assert column.catches == {"caught": 1}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def pages(folder, text):
    failed = case(f"{text}.py::a[{text}]", "wrong", message=text, provoked=text.replace("`", ""))
    write_report([record(failed, env=text, gpu=text)], ISSUES, folder)
    markdown = MarkdownIt().enable("table").render((folder / "compatibility.md").read_text())
    return Page((folder / "index.html").read_text()), Page(markdown)


@pytest.mark.parametrize(
    "text", ["<script>x</script>", "a|b", "`` *a* `", "[a](b) ![c](d)", "&amp; _a_ \\"]
)
def test_markup_in_ids_and_messages_stays_text(tmp_path, text):
    for page, plain in zip(pages(tmp_path, text), pages(tmp_path, "plain"), strict=True):
        assert page.tags == plain.tags
        assert f"{text}.py::a[{text}]" in page.text


def test_the_command(project):
    save(record(case(A, "compiled"), arch=None), project.root / "in" / "a.jsonl")
    assert project.run("kernelgate", "report", "in", "--output", "out").returncode == 0
    for name in ("index.html", "compatibility.md"):
        assert "1 compiled, not run" in (project.root / "out" / name).read_text()
    matrix = json.loads((project.root / "out" / "matrix.json").read_text())
    assert matrix["columns"][0]["cells"][0]["counts"] == {"compiled": 1}
