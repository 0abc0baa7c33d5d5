"""A comparison as Markdown, for a job summary or a comment on a pull request."""

import functools
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from kernelgate.gate.formats.escaping import markdown_code, markdown_template
from kernelgate.gate.formats.summary import summarise
from kernelgate.gate.verdict import Comparison
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.text import printable

#: GitHub takes 65,536 characters in a comment. The rest is room for the user's own lines.
MAX_BYTES = 60_000

_TEMPLATE = Path(__file__).with_name("templates") / "verdict.md"

#: Levels of detail, highest first: causes a section, cases a cause, and characters a text.
_DETAIL = ((50, 20, 400), (20, 5, 300), (8, 3, 200), (3, 2, 120), (1, 1, 40))


def to_markdown(comparison: Comparison, issues: Sequence[KnownIssue] = ()) -> str:
    """Render in the most detail that fits `MAX_BYTES`. The verdict and the headings always stay."""
    summary = summarise(comparison, issues)
    for causes, cases, width in _DETAIL:
        template = markdown_template(_TEMPLATE, functools.partial(_code, width=width))
        text = template.render(summary=summary, causes=causes, cases=cases)
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def _code(text: str, width: int) -> Markup:
    """Put the text in a code span, where GitHub makes no link, mention or emoji of it."""
    text = printable(text).strip() or "-"
    return markdown_code(text if len(text) <= width else f"{text[:width]}...")
