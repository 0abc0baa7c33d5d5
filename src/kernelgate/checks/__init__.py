"""The checks of a kernel. docs/writing-cases.md describes them, and development.md adds one."""
