"""The arguments of `kernelgate report`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli.options import KnownIssues
from kernelgate.records import libraries as library_files
from kernelgate.records.known_issues import BUILT_IN, read_known_issues


def command(
    sources: Annotated[list[Path], typer.Argument(metavar="RECORD_OR_DIR...")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")],
    known_issues: KnownIssues = BUILT_IN,
    libraries: Annotated[
        Path, typer.Option(metavar="DIR", show_default="built in", help="The libraries' files.")
    ] = library_files.BUILT_IN,
) -> None:
    """Write the report of these records as index.html, compatibility.md and matrix.json."""
    from kernelgate.commands import report

    issues, described = read_known_issues(known_issues), library_files.read_libraries(libraries)
    print(report.report(sources, issues, described, output))
