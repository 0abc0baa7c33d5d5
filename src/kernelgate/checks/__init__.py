"""Checks of a kernel's results. docs/writing-cases.md describes them."""
