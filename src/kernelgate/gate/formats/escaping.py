"""Escapes text for Markdown, so that it is shown literally."""

import re
from collections.abc import Callable
from pathlib import Path

import jinja2
from markupsafe import Markup

from kernelgate.records.text import printable


def markdown_text(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return re.sub(
        r"[\\`*\[\]<>|&~#@$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(str(value))
    )


def markdown_code(text: str) -> Markup:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if len(fence) > 1 else ""
    return Markup(f"{fence}{space}{printable(text)}{space}{fence}")


def template_folder(folder: Path, *, html: bool = False) -> jinja2.Environment:
    """Load Markdown or HTML templates, which escape every value that is not marked safe."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=html,
        finalize=None if html else markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def markdown_template(path: Path, code: Callable[[str], Markup] = markdown_code) -> jinja2.Template:
    """Load one Markdown template, with the filter `code`."""
    environment = template_folder(path.parent)
    environment.filters["code"] = code
    return environment.get_template(path.name)
