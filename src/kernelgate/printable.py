"""Ids and messages come from records that anyone may have written."""


def printable(text: str) -> str:
    """One line, with control characters spelled out so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
