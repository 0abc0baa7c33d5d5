"""Runs the sides of a gate that are not records, and says what only their pins can tell."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.commands.gate.request import SIDES, Request
from kernelgate.commands.retiming import Retimer, settle, timed_on_both
from kernelgate.commands.running import check_usage, run_and_read, select
from kernelgate.envs.claims import claim
from kernelgate.envs.pins.pyproject import project_name
from kernelgate.envs.run import Settings, file_name
from kernelgate.envs.shared_files import SharedFiles
from kernelgate.envs.sides import (
    ParseContext,
    Side,
    choose_toolchain,
    moved,
    read_added,
    read_side,
    to_spec,
)
from kernelgate.envs.spec import Spec
from kernelgate.errors import InputError
from kernelgate.gate import Comparison
from kernelgate.gate.finding import TimingRound
from kernelgate.gate.packages import moved_packages
from kernelgate.machine.manifest import STALE
from kernelgate.records import Record
from kernelgate.records.outcomes import Outcome
from kernelgate.toolchains import TOOLCHAINS


@dataclass(frozen=True)
class _Runs:
    records: list[Record]
    doubts: list[str]
    notes: list[str]
    #: Of the sides that are not given as records.
    retimers: list[Retimer]


def compare_sides(
    request: Request,
    given: Sequence[Record | None],
    settings: Settings,
    judge: Callable[[Record, Record, Sequence[TimingRound]], Comparison],
) -> Comparison:
    runs = _run(request, given, settings)
    old, new = runs.records
    if any(given):
        comparison = judge(old, new, ())
    else:
        baseline, candidate = runs.retimers
        comparison = settle(lambda rounds: judge(old, new, rounds), baseline, candidate)
    return replace(comparison, doubts=(*comparison.doubts, *runs.doubts), notes=tuple(runs.notes))


def _run(request: Request, given: Sequence[Record | None], settings: Settings) -> _Runs:
    """Every argument is checked before the first run."""
    reading = ParseContext.here(settings.shared, request.headers)
    to_run = [number for number, record in enumerate(given) if not record]
    sides = {number: read_side(request.sides[number], reading) for number in to_run}
    if request.headers and not any(side.name and side.name.source for side in sides.values()):
        raise InputError("--headers is for the env cutlass-local")
    selection = select(request.pytest_args, timed=request.policy.slowdown is not None)
    texts = {number: [*request.added, *request.added_to[number]] for number in to_run}
    added = {number: read_added(texts[number], reading) for number in to_run}
    wanted = request.toolchain or _recorded_toolchain(given, list(sides.values()))
    both = added[to_run[0]] + added[to_run[-1]]
    toolchain = choose_toolchain(list(sides.values()), both, wanted, built_in=selection.built_in)
    specs = {n: to_spec(sides[n], toolchain, added[n], texts[n]) for n in to_run}
    paths = {n: claim(path) for n, path in _record_paths(specs, request, settings.results).items()}
    # The candidate's pins are no part of the baseline, unless they also configure the tests.
    files = (side.file for side in sides.values() if side.file)
    unread = tuple(file for file in files if file.name != "pyproject.toml")
    settings = replace(settings, unread=unread)
    shared = SharedFiles(request.pytest_args, settings)
    records, notes, reused = [], [], False
    for number, record in enumerate(given):
        if not record:
            recall = request.reuse and number == 0 and not settings.recreate
            spec, path = specs[number], paths[number]
            record, ran = run_and_read(
                spec, selection, settings, path, recall=recall, shared=shared
            )
            if number == to_run[0]:
                check_usage(record, ran)
            if ran.reused:
                reused = True
                notes.append(f"the baseline is reused from {record.run.started[:19]} UTC")
        records.append(record)
    doubts = [*_bumps_without_effect(list(sides.values()), *records), *shared.doubts()]
    retimers = [Retimer(specs[number], selection, settings) for number in to_run]
    # Times from a slower day would hide a slowdown, and so raise no suspicion to follow up.
    if reused and (timed := timed_on_both(*records)):
        records[0] = retimers[0].refresh(records[0], timed)
        notes.append("the baseline's timed cases were run again, for today's times")
        if missing := timed - timed_on_both(*records):
            doubts.append(f"the reused baseline gave no new time for {', '.join(sorted(missing))}")
    if not given[1] and STALE in records[1].run.notes:
        doubts.append(f"the newest {records[1].run.env} could not be looked up")
    if _are_alike(*records) and not doubts:
        notes.append("both sides have the same packages, so nothing was upgraded")
    if not (selection.built_in or any(need.folder for need in specs[to_run[-1]].pins.needs)):
        notes += _on_the_project(records[1])
    return _Runs(records, doubts, notes, retimers)


def _recorded_toolchain(given: Sequence[Record | None], sides: Sequence[Side]) -> str | None:
    """That of a side which is a record, if the other side's pins have it."""
    names = (record.run.toolchain.name for record in given if record and record.run.toolchain)
    known = (TOOLCHAINS[name] for name in names if name in TOOLCHAINS)
    return next((each.name for each in known if sides[0].pins.find(each.distribution)), None)


def _record_paths(specs: dict[int, Spec], request: Request, results: Path) -> dict[int, Path]:
    """`ENV.jsonl`, unless the other side has that name."""
    paths = {number: results / f"{file_name(spec.label)}.jsonl" for number, spec in specs.items()}
    others = [paths.get(number, Path(side)).resolve() for number, side in enumerate(request.sides)]
    if len(set(others)) == len(SIDES):
        return paths
    return {number: path.with_suffix(f".{SIDES[number]}.jsonl") for number, path in paths.items()}


def _are_alike(old: Record, new: Record) -> bool:
    built = old.run.toolchain and old.run.toolchain == new.run.toolchain
    return bool(built) and not moved_packages(old.run, new.run)


def _bumps_without_effect(sides: Sequence[Side], old: Record, new: Record) -> Iterator[str]:
    """Such as `>=1` to `>=2`, or a bump in an extra that is not installed."""
    if all(side.name for side in sides) or not (old.run.toolchain and new.run.toolchain):
        return
    differing = {each.name for each in moved_packages(old.run, new.run)}
    toolchains = {each.distribution for each in TOOLCHAINS.values() if not each.incidental}
    for name in sorted(moved(sides) - differing):
        version = new.run.packages.get(name)
        if _are_alike(old, new) or name in toolchains:
            what = f"both have {version}" if version else "neither has it installed"
            yield f"the sides pin {name} differently, yet {what}, so that bump was not tested"


def _on_the_project(record: Record) -> list[str]:
    """Where the project in this folder was not installed, and that may not be what was meant."""
    if not (name := project_name(Path())):
        return []
    advice = "`--with .` installs the one in this folder"
    if name in record.run.packages.keys() - (record.run.origins or {}).keys():
        return [f"{name} is lent by this machine's Python, and may be stale; {advice}"]
    failing = (case for case in record.cases if case.outcome is Outcome.IMPORT_ERROR)
    if not record.broken and any("No module named" in case.message for case in failing):
        return [f"a module is missing, and the project {name} is not installed; {advice}"]
    return []
