"""The process that `kernelgate fuzz` starts in an env: runs a campaign, and shows its progress."""

import contextlib
import ctypes
import functools
import gc
import importlib
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from kernelgate.errors import InputError, MachineError
from kernelgate.fuzz.campaign import Campaign
from kernelgate.fuzz.findings import Findings, read_failures
from kernelgate.fuzz.language import Language
from kernelgate.fuzz.pool import Pool, Send
from kernelgate.fuzz.tasks import Task
from kernelgate.machine import driver
from kernelgate.machine.hardware import Target
from kernelgate.machine.manifest import read_manifest
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.outcomes import EVIDENCE, Outcome

FOUND, USAGE, UNKNOWN, INTERRUPTED = 1, 2, 3, 130
#: The seconds between two saves, and between two lines of progress that go to a file.
_SAVE_SECONDS, _LOG_SECONDS = 1, 30
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def main(
    languages: Mapping[str, Language],
    work: Callable[[str, Target, Task, Send], None],
    *,
    folder: str,
    scratch: str,
    arch: str,
    runs: bool,
    start: float,
    seed: int | None,
    seconds: float,
    workers: int,
    reduce: bool,
    rediscover: bool,
    earlier: str | None,
) -> int:
    """Search from `seed`, or reduce the failures in the folder `earlier`, and write to `folder`.

    `work` does a task in a worker, for a toolchain's name. The time counts from `start`.
    """
    manifest = read_manifest(Path(sys.prefix))
    if not manifest or manifest.toolchain.name not in languages:
        print(f"kernelgate: programs are generated for {', '.join(languages)}", file=sys.stderr)
        return USAGE
    toolchain, issues = manifest.toolchain, read_known_issues()
    language, own = languages[toolchain.name], [each for each in issues if each.affects(toolchain)]
    avoided = language.avoided(issues, toolchain, rediscover=rediscover)
    importlib.import_module(language.emitter.surface[0])
    _keep_freed_memory()
    gc.freeze()  # Else each worker's collector would walk all modules, and so copy their pages.
    # A fork cannot use CUDA once an import has initialised it, or has tried to in vain.
    forks = not driver.is_initialized() if runs else not driver.loaded()
    worker = functools.partial(work, toolchain.name, Target(arch, runs))
    pool = Pool(worker, workers, Path(scratch), "fork" if forks else "spawn")
    campaign = Campaign(language, own, avoided, pool, seed, runs)
    facts = {"env": manifest.env, "version": toolchain.version, "seed": seed}
    findings = Findings(Path(folder), campaign, arch, **facts)
    campaign.log = findings.log
    try:
        if earlier:
            campaign.failures += read_failures(Path(earlier), manifest.env, toolchain.version)
        with contextlib.closing(pool):
            # Only a reduced failure counts as rediscovered.
            share = 1 if earlier else reduce * (0.8 if rediscover else 0.5)
            steps = campaign.run(start, seconds, share)
            is_whole = _follow(steps, campaign, findings, manifest.env, start, seconds)
    except (InputError, MachineError) as error:
        print(f"\nkernelgate: {error}", file=sys.stderr)
        return USAGE if isinstance(error, InputError) else UNKNOWN
    if not is_whole:
        return INTERRUPTED
    if not earlier:
        _write_unused(language, campaign.names, findings.folder / "unused-names.txt")
    return exit_code(campaign, searched=not earlier)


def exit_code(campaign: Campaign, *, searched: bool) -> int:
    if any(each.reduction.repeats or not each.is_foreign for each in campaign.failures):
        return FOUND
    if not searched:
        return 0 if all(each.reduction.is_gone for each in campaign.failures) else UNKNOWN
    is_sound = campaign.outcomes.keys() & EVIDENCE and not campaign.outcomes[Outcome.MACHINE_ERROR]
    return 0 if is_sound else UNKNOWN


def _keep_freed_memory() -> None:
    """TileLang makes and frees a solver very often, and malloc would map it anew each time."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_TRIM_THRESHOLD, 2**30)
    libc.mallopt(_MMAP_THRESHOLD, 2**25)


def _follow(
    steps: Iterator[None],
    campaign: Campaign,
    findings: Findings,
    env: str,
    start: float,
    seconds: float,
) -> bool:
    """Save and show the progress, and at any end the results. Returns False after Ctrl-C."""
    signals: list[int] = []
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, _: signals.append(number))
    saved = logged = 0.0
    try:
        for _ in steps:
            if signals:
                break
            if (passed := time.monotonic() - start) < saved + _SAVE_SECONDS:
                continue
            findings.write(saved := passed)
            line = f"{env}: {max(seconds - passed, 0):.0f} s left; {_tally(campaign)}"
            if sys.stderr.isatty():
                print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
            elif passed > logged + _LOG_SECONDS:
                logged = passed
                print(line, file=sys.stderr)
    finally:
        summary = findings.write(time.monotonic() - start)
        if sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        print(f"{env}: {_tally(campaign)}")
        _show_findings(summary, findings.folder)
    return not signals


def _show_findings(summary: Mapping[str, Any], folder: Path) -> None:
    for group, failures in summary["groups"].items():
        count = sum(1 + len(each["others"]) for each in failures)
        print(f"{count:5} {group}\n      {folder}/seed-{failures[0]['seed']}")
    if (known := summary["rediscovered"])["count"]:
        print(f"met {known['count']} of the {known['listed']} wrong results that are listed")
    if seeds := summary["unanswered"]:
        print(f"no answer by the end, as when a compile hangs: seeds {', '.join(map(str, seeds))}")
    print(f"summary: {folder / 'summary.json'}")


def _write_unused(language: Language, used: set[str], path: Path) -> None:
    module, alias = language.emitter.surface
    public = [name for name in dir(importlib.import_module(module)) if not name.startswith("_")]
    unused = [f"{alias}.{name}\n" for name in public if name not in used]
    path.write_text("".join(unused))
    print(f"no program used {len(unused)} of the {len(public)} public names of {module}: {path}")


def _tally(campaign: Campaign) -> str:
    outcomes, failures = campaign.outcomes, campaign.failures
    parts = [f"{count} {outcome}" for outcome, count in outcomes.most_common()]
    reduced = f"; {sum(each.reduction.finished for each in failures)} of {len(failures)} reduced"
    return ", ".join([f"{outcomes.total()} programs", *parts]) + reduced * bool(failures)
