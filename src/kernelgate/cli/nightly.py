"""The arguments of `kernelgate nightly`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from kernelgate.cli.options import LOCAL, Cache, Required, Results, make_settings
from kernelgate.errors import InputError, MachineError


class Step(StrEnum):
    PLAN = "plan"
    RECORD = "record"
    COLLECT = "collect"


def command(
    context: typer.Context,
    step: Annotated[Step, typer.Argument(help="List the tasks, do them, or add their records.")],
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TASK]... [-- PYTEST_ARGS]", help="As `plan` prints them."),
    ] = None,
    results: Results = LOCAL / "nightly",
    require: Required = None,
    cache: Cache = None,
) -> None:
    """In a checkout of kernelgate, record the new releases of toolchains and libraries."""
    from kernelgate.commands.nightly import collect, plan, record, task

    tasks = [task.parse_task(text) for text in texts or ()]
    if bool(tasks) == (step is Step.PLAN):
        raise InputError(f"{step} takes {'no task' if tasks else 'the tasks that plan prints'}")
    task.check_checkout()
    settings = make_settings(results, cache, require=require)
    if step is Step.PLAN:
        found = plan.plan(settings.cache)
        sys.stdout.writelines(f"{each}\n" for each in found.tasks)
        if found.problems:
            raise MachineError(f"the list is not whole: {'; '.join(found.problems)}")
    elif step is Step.RECORD:
        for each in tasks:
            print(f"record: {record.record(each, settings, context.obj or ())}")
    else:
        sys.stdout.write(collect.collect(tasks, results))
