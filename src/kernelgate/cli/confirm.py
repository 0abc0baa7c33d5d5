"""The arguments of `kernelgate confirm`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    sources: Annotated[list[Path], typer.Argument(metavar="RECORD_OR_DIR...")],
    known_issues: Annotated[
        Path, typer.Option(metavar="PATH", help="The file or folder to change.")
    ] = Path("matrix/known-issues"),
    write: Annotated[bool, typer.Option("--write", help="Also change the files.")] = False,
) -> None:
    """Print a diff that lists the known issues for the releases whose records show them."""
    from kernelgate.commands.confirm import confirm

    raise typer.Exit(confirm(sources, known_issues, write=write))
