"""Any text as Markdown that shows just that text."""

import re

from markupsafe import Markup

from kernelgate.printable import printable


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
