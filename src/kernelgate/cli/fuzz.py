"""The arguments of `kernelgate fuzz`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli.options import LOCAL, Arch, Cache, Required, Results, With, make_settings


def command(
    env: Annotated[str, typer.Argument(metavar="ENV", help="An env name, or any other pins.")],
    seconds: Annotated[
        int, typer.Option(min=1, max=7 * 24 * 3600, help="The time for searching and reducing.")
    ] = 300,
    seed: Annotated[
        int | None, typer.Option(min=0, show_default="a random one", help="The first seed to try.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, show_default="one a core", help="Programs at a time.")
    ] = None,
    reduce: Annotated[bool, typer.Option(help="Reduce failures while the search goes on.")] = True,
    rediscover: Annotated[
        bool,
        typer.Option("--rediscover", help="Do not steer round known wrong results and faults."),
    ] = False,
    reduce_from: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Reduce the failures in an earlier run's folder, and search for no others.",
        ),
    ] = None,
    results: Results = LOCAL,
    arch: Arch = None,
    require: Required = None,
    cache: Cache = None,
    added: With = None,
) -> None:
    """Run generated kernels, and reduce those that fail. Exits with 0, 1 if any fail, or 3."""
    from kernelgate.commands.fuzz import Request, fuzz

    request = Request(seconds, seed, workers, reduce, rediscover, reduce_from)
    raise typer.Exit(fuzz(env, request, make_settings(results, cache, arch, require), added or ()))
