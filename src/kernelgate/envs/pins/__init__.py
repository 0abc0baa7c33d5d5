"""Reads the files in which people pin their dependencies. docs/commands.md lists the forms."""
