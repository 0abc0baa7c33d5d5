"""The arguments of `kernelgate known`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelgate.cli.options import Cache, KnownIssues, cache_folder
from kernelgate.errors import InputError
from kernelgate.records.known_issues import BUILT_IN, read_known_issues


def command(
    pins: Annotated[list[str], typer.Argument(help="Pins, as for `gate`, or a library.")],
    old: Annotated[
        str | None,
        typer.Option("--from", metavar="PINS", help="Say what the bump from these pins changes."),
    ] = None,
    paths: Annotated[
        list[Path] | None,
        typer.Option("--for", metavar="PATH", help="Only what may touch this code. Repeatable."),
    ] = None,
    arch: Annotated[
        str | None,
        typer.Option(show_default="this GPU's, or sm_90a", help="The hardware, such as gfx942."),
    ] = None,
    in_full: Annotated[bool, typer.Option("--all", help="List every place in the code.")] = False,
    known_issues: KnownIssues = BUILT_IN,
    cache: Cache = None,
) -> None:
    """Say what is known of these pins, of a library, or of a bump for your code. Runs nothing."""
    from kernelgate.commands.known import describe_known
    from kernelgate.commands.known.bump import Question, describe_bump
    from kernelgate.commands.known.libraries import recorded_libraries
    from kernelgate.machine import hardware

    issues = read_known_issues(known_issues)
    target = arch and hardware.parse_arch(arch)
    if not (old or paths):
        own = [each for each in issues if not target or each.is_for(target)]
        print(describe_known(pins, own, recorded_libraries(target or None)))
        return
    if len(pins) > 1:
        raise InputError("--from and --for take one set of pins; repeat --for for each path")
    target = target or getattr(hardware.find_device(), "arch", hardware.DEFAULT_ARCH)
    question = Question(pins[0], old, paths or (), target, cache_folder(cache), in_full)
    print(describe_bump(question, issues))
