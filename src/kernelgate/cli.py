"""The `kernelgate` command. Each subcommand imports what it needs, so that start-up stays quick."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from kernelgate import __version__
from kernelgate.errors import InputError
from kernelgate.known_issues import BUILT_IN, read_known_issues
from kernelgate.outcomes import Require
from kernelgate.printable import printable
from kernelgate.records import Record, read_record
from kernelgate.records.reader import records_in

USAGE, INTERRUPTED = 2, 130

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

KnownIssues = Annotated[
    Path, typer.Option(metavar="FILE", show_default="the built-in list", help="Known issues.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"kernelgate {__version__}")
        raise typer.Exit


@app.callback()
def _kernelgate(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Can this GPU toolchain pin move, and if not, what breaks?"""


@app.command()
def run(
    context: typer.Context,
    envs: Annotated[list[str], typer.Argument(metavar="ENV... [-- PYTEST_ARGS]")],
    results: Annotated[Path, typer.Option(help="For the records and the report.")] = Path(
        "reports/local"
    ),
    arch: Annotated[
        str | None, typer.Option(help="Build for this architecture, such as sm_100a.")
    ] = None,
    require: Annotated[
        Require, typer.Option(help="With `run`, a run without a GPU is not green.")
    ] = Require.COMPILE,
    cache: Annotated[
        Path | None, typer.Option(envvar="KERNELGATE_CACHE", help="Where envs are built.")
    ] = None,
    recreate: Annotated[bool, typer.Option("--recreate", help="Build the envs anew.")] = False,
    headers: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The checkout or include folder of cutlass-local."),
    ] = None,
) -> None:
    """Build each env and run the built-in suites in it, or the tests that PYTEST_ARGS name."""
    from platformdirs import user_cache_path

    from kernelgate import main_job
    from kernelgate.envs.run import Settings
    from kernelgate.machine import parse_arch

    cache = cache or user_cache_path("kernelgate")
    settings = Settings(
        results, cache / "envs", cache, arch and parse_arch(arch), require, recreate
    )
    raise typer.Exit(main_job.run(envs, context.obj or [], settings, headers))


@app.command()
def gate(
    baseline: Annotated[Path, typer.Argument(help="The record of the pins in use.")],
    candidate: Annotated[Path, typer.Argument(help="The record of the new pins.")],
    require: Annotated[
        Require, typer.Option(help="With `compile`, builds are evidence enough.")
    ] = Require.RUN,
    known_issues: KnownIssues = BUILT_IN,
) -> None:
    """Compare two records. Exits with 0 for UPGRADE, 1 for HOLD and 3 for UNKNOWN."""
    from kernelgate.gate import compare
    from kernelgate.gate.text import describe

    comparison = compare(read_record(baseline), read_record(candidate), require)
    print(describe(comparison, read_known_issues(known_issues)))
    raise typer.Exit(comparison.verdict.value)


@app.command()
def report(
    sources: Annotated[list[Path], typer.Argument(metavar="RECORD_OR_DIR...")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")],
    known_issues: KnownIssues = BUILT_IN,
) -> None:
    """Write the suite-by-env matrix as index.html, compatibility.md and matrix.json."""
    from kernelgate.report import write_report

    records: list[Record] = []
    for source in sources:
        if not (paths := records_in(source) if source.is_dir() else [source]):
            raise InputError(f"{source} holds no .jsonl or .jsonl.gz record")
        records += map(read_record, paths)
    print(f"report: {write_report(records, read_known_issues(known_issues), output)}")


def exit_with(command: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(command())
    except InputError as error:
        print(f"kernelgate: {printable(str(error).strip())}", file=sys.stderr)
        sys.exit(USAGE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def main() -> NoReturn:
    args, pytest_args = sys.argv[1:], []
    if args[:1] == ["run"] and "--" in args:
        split = args.index("--")
        args, pytest_args = args[:split], args[split + 1 :]
    exit_with(lambda: app(args, prog_name="kernelgate", obj=pytest_args))
