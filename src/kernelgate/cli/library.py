"""The arguments of `kernelgate library`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli.options import (
    LOCAL,
    Arch,
    Cache,
    Recreate,
    Required,
    Results,
    Share,
    make_settings,
)
from kernelgate.records.libraries import BUILT_IN
from kernelgate.records.model import Sample, Unit


def command(
    context: typer.Context,
    library: Annotated[
        str, typer.Argument(metavar="NAME[==VERSION]", help="Such as quack-kernels.")
    ],
    releases: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RELEASE]... [-- PYTEST_ARGS]",
            help="Such as 4.7.1. By default, each release that it declares, and the newer ones.",
        ),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Run N cases of each test function.")
    ] = None,
    per: Annotated[Unit, typer.Option(help="Draw the sample from each of these.")] = Unit.FUNCTION,
    seed: Annotated[int, typer.Option(help="Draw another sample.")] = 0,
    leave_out: Annotated[
        list[str] | None,
        typer.Option(metavar="TEST", help="A folder, file or test that is not run. Repeatable."),
    ] = None,
    after: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Finish on this GPU the run without one that is in DIR."),
    ] = None,
    one_stage: Annotated[
        bool, typer.Option("--one-stage", help="Run every case on the GPU, and simulate none.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", show_default="one a core")
    ] = None,
    deadline: Annotated[
        float | None,
        typer.Option(min=1, metavar="SECONDS", help="A case's time, apart from its compiles."),
    ] = None,
    libraries: Annotated[
        Path, typer.Option(metavar="DIR", show_default="built in", help="The libraries' files.")
    ] = BUILT_IN,
    require: Required = None,
    results: Results = LOCAL / "libraries",
    arch: Arch = None,
    cache: Cache = None,
    env_folder: Annotated[Path | None, typer.Option(hidden=True)] = None,
    share: Share = None,
    recreate: Recreate = False,
) -> None:
    """Test a library on its toolchain's releases. Exits with 1 if one fails, 3 if unsure."""
    from kernelgate.commands.library import Request, run_library

    if context.obj:  # Tracing one case must not replace the records of a whole run.
        results /= "narrowed"
    settings = make_settings(results, cache, arch, require, share)
    settings = replace(settings, envs=env_folder or settings.envs, recreate=recreate)
    drawn = Sample(sample, per, seed) if sample else None
    request = Request(
        library,
        releases or (),
        libraries,
        sample=drawn,
        left_out=leave_out or (),
        after=after,
        one_stage=one_stage,
        workers=workers,
        deadline=deadline,
        pytest_args=context.obj or (),
    )
    raise typer.Exit(run_library(request, settings).value)
