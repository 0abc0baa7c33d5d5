"""Writes the matrix as a page, as Markdown and as JSON."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from kernelgate import schema
from kernelgate.errors import InputError
from kernelgate.known_issues import KnownIssue
from kernelgate.markdown import markdown_code, markdown_text
from kernelgate.outcomes import RED
from kernelgate.records import Record
from kernelgate.report.matrix import build_matrix, tables

#: The Markdown names this many cases of a note; the page and the JSON have them all.
SHOWN = 5


def write_report(records: Iterable[Record], issues: Sequence[KnownIssue], folder: Path) -> Path:
    """Return the page's path. The same records always give the same bytes."""
    matrix = build_matrix(records, issues)
    context = {
        "matrix": matrix,
        "tables": tables(matrix),
        "issues": {issue.id: issue for issue in matrix.known_issues},
        "red": RED,
        "shown": SHOWN,
    }
    html, markdown = _environment(html=True), _environment(html=False)
    files = {
        "index.html": html.get_template("index.html").render(context),
        "compatibility.md": markdown.get_template("compatibility.md").render(context),
        "matrix.json": json.dumps(schema.dump(matrix), indent=1) + "\n",
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            draft = folder / f".{name}.{os.getpid()}"  # Envs that run in parallel share a report.
            draft.write_text(text, encoding="utf-8", errors="backslashreplace")
            draft.replace(folder / name)
    except OSError as error:
        raise InputError(f"cannot write the report to {folder}: {error.strerror}") from None
    return folder / "index.html"


def _environment(*, html: bool) -> jinja2.Environment:
    """Both escape every value that is not marked safe."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=html,
        finalize=None if html else markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["code"] = markdown_code
    environment.filters["prose"] = _html_prose if html else _markdown_prose
    return environment


def _spans(text: str) -> Iterable[tuple[bool, str]]:
    """In the prose of a known issue, backticks are the only markup: (is code, text)."""
    parts = re.split(r"`([^`]+)`", " ".join(text.split()))
    return ((number % 2 == 1, part) for number, part in enumerate(parts))


def _html_prose(text: str) -> Markup:
    code = Markup("<code>{}</code>").format
    return Markup().join(code(part) if is_code else escape(part) for is_code, part in _spans(text))


def _markdown_prose(text: str) -> Markup:
    parts = (markdown_code(p) if is_code else markdown_text(p) for is_code, p in _spans(text))
    return Markup("".join(parts))
