"""Writes the matrix as a page, as Markdown, as JSON and as badges."""

import base64
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup, escape

from kernelgate.errors import InputError
from kernelgate.gate.formats.escaping import markdown_code, markdown_text, template_folder
from kernelgate.gate.libraries import Row, Status
from kernelgate.machine.suite_versions import built_in_suites
from kernelgate.records import Record, schema
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.outcomes import NO_ANSWER, RED
from kernelgate.records.text import count
from kernelgate.report.badges import badges
from kernelgate.report.cells import LEGEND, MARKS, cell_text
from kernelgate.report.comparisons import GateResult, compare_columns
from kernelgate.report.data import WHOLE_ENV, ReportData, label, release
from kernelgate.report.decisions import Decision
from kernelgate.report.libraries import library_versions
from kernelgate.report.matrix import Matrix, matrix_of, tables
from kernelgate.report.payload import Payload, pack

TEMPLATES = Path(__file__).with_name("templates")
_VIEWS = ("cases", "case", "compare", "plots", "issues", "history")
_SCRIPTS = ("dom", "data", "search", *_VIEWS, "place", "main")

#: The most unexplained failures that are listed under the matrix, and the most cases of each.
SHOWN, SHOWN_CASES = 20, 3
#: The page folds a library's further versions and causes away.
SHOWN_VERSIONS, SHOWN_CAUSES = 2, 3
#: The kind of cell whose mark and colour a library's result takes.
_LIBRARY_KINDS = {
    Status.WORKS: "passed",
    Status.COMPILES: "compiled",
    Status.FAILS: "failed",
    Status.UNJUDGED: "unfinished",
}


def write_report(
    records: Iterable[Record],
    issues: Sequence[KnownIssue],
    folder: Path,
    libraries: Sequence[Row] = (),
) -> Path:
    """Write the report and return the page's path. The same records give the same bytes."""
    publish(records, issues, folder, libraries)
    return folder / "index.html"


def publish(
    records: Iterable[Record],
    issues: Sequence[KnownIssue],
    folder: Path,
    libraries: Sequence[Row] = (),
    processes: int = 1,
) -> Matrix:
    """Write the report and return its matrix. `processes` share the gate's comparisons."""
    data = ReportData(records, issues, built_in_suites())
    matrix = replace(matrix_of(data), libraries=library_versions(libraries))
    try:
        for name, text in _files(data, matrix, processes).items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            # Replace the file in one step, because envs that run in parallel share a report.
            draft = path.with_name(f".{path.name}.{os.getpid()}")
            draft.write_text(text, encoding="utf-8", errors="backslashreplace")
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write the report to {folder}: {error.strerror}") from None
    return matrix


def _files(data: ReportData, matrix: Matrix, processes: int) -> dict[str, str]:
    comparisons = compare_columns(data, matrix, processes)
    unexplained = [
        (column, row, note)
        for column in matrix.columns
        for row, cell in zip(matrix.rows, column.cells, strict=True)
        for note in cell.notes
        if note.outcome in RED and not note.issue
    ]
    script = "\n".join((TEMPLATES / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    started = [record.run.started for record in data.records]
    started += [result.started for library in matrix.libraries for result in library.results]
    context = {
        "matrix": matrix,
        "tables": tables(matrix),
        "issues": {issue.id: issue for issue in matrix.known_issues},
        "unexplained": sorted(unexplained, key=lambda each: each[2].outcome in NO_ANSWER),
        "days": sorted({each[:10] for each in started} - {""}),
        "records": len(started),
        "shown": SHOWN,
        "shown_cases": SHOWN_CASES,
        "shown_versions": SHOWN_VERSIONS,
        "shown_causes": SHOWN_CAUSES,
        "library_kinds": _LIBRARY_KINDS,
        "marks": MARKS,
        "legend": LEGEND,
        "whole_env": WHOLE_ENV,
    }
    page = {
        "data": pack(Payload(data, matrix).build(comparisons)),
        "decisions": lambda *pair: _tally(next(iter(comparisons[pair].values()))),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    html, markdown = _templates(html=True), _templates(html=False)
    described = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "matrix.json"}
    badge = html.get_template("badge.svg")
    return {
        "index.html": html.get_template("index.html").render(context | page),
        "compatibility.md": markdown.get_template("compatibility.md").render(context),
        "matrix.json": json.dumps(schema.dump(matrix), separators=(",", ":")) + "\n",
        "matrix.schema.json": json.dumps(described | schema.json_schema(Matrix), indent=1) + "\n",
    } | {f"badges/{each.file}": badge.render(badge=each) for each in badges(matrix)}


def _tally(result: GateResult) -> dict[Decision, int]:
    """The number of rows with each decision, worst first. Rows with no baseline say least."""
    counts = Counter(result.decisions.values())
    if len(counts) > 1:
        del counts[Decision.NO_BASELINE]
    return {decision: counts[decision] for decision in Decision if counts[decision]}


def _templates(*, html: bool) -> jinja2.Environment:
    environment = template_folder(TEMPLATES, html=html)
    environment.filters |= {"code": markdown_code, "prose": _prose, "spans": _spans, "count": count}
    environment.filters |= {"cell_text": cell_text, "label": label, "release": release}
    environment.filters["url"] = lambda link: Markup(quote(link, safe="%/:?#&=+@,;~"))
    environment.globals["link"] = _link
    return environment


def _link(**state: str) -> str:
    """The URL fragment that opens a view of the page."""
    return "#" + urlencode({k: v for k, v in state.items() if v}, safe="@/:", errors="replace")


def _spans(text: str) -> Markup:
    """Escape text for HTML, and mark its `code` spans."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _prose(text: str, bar: str = "|") -> Markup:
    """Escape a known issue's text for Markdown, keeping its `code` spans.

    `bar` replaces each `|` inside code, which a table cell has to escape.
    """
    parts = re.split(r"`([^`]+)`", " ".join(text.split()))
    parts[::2] = map(markdown_text, parts[::2])
    parts[1::2] = (str(markdown_code(part)).replace("|", bar) for part in parts[1::2])
    return Markup("".join(parts))
