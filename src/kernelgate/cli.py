"""The `kernelgate` command. Each subcommand imports what it needs, so that start-up stays quick."""

import math
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from kernelgate import __version__
from kernelgate.commands import streams
from kernelgate.errors import InputError, MachineError
from kernelgate.gate.finding import DEFAULT_SLOWDOWN, Policy
from kernelgate.machine import lifetime
from kernelgate.records.known_issues import BUILT_IN, read_known_issues
from kernelgate.records.model import Tool
from kernelgate.records.outcomes import Require
from kernelgate.records.text import printable

if TYPE_CHECKING:
    from kernelgate.envs.run import Settings

USAGE, UNKNOWN, INTERRUPTED = 2, 3, 130

LOCAL = Path("reports/local")

#: tox.ini gives `run` this word, and after it all that follows tox's own `--`.
FROM_TOX = "--from-tox"

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

KnownIssues = Annotated[
    Path, typer.Option(metavar="FILE", show_default="the built-in list", help="Known issues.")
]
Results = Annotated[Path, typer.Option(metavar="DIR", help="Where records go.")]
Arch = Annotated[str | None, typer.Option(help="Build for this architecture, such as sm_100a.")]
Cache = Annotated[
    Path | None,
    typer.Option(metavar="DIR", envvar="KERNELGATE_CACHE", help="Where envs are built."),
]
Recreate = Annotated[bool, typer.Option("--recreate", help="Build the envs anew.")]
Headers = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The checkout or include folder of cutlass-local."),
]
With = Annotated[
    list[str] | None,
    typer.Option(
        "--with",
        metavar="REQUIREMENT",
        help="Also install this: your project (.), a pin, a wheel or a pins file. Repeatable.",
    ),
]
WithOne = Annotated[
    list[str] | None, typer.Option(metavar="REQUIREMENT", help="As --with, on this side only.")
]
ToolchainName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The one under test, where pins hold several.")
]
Pre = Annotated[bool, typer.Option("--pre", help="Include pre-releases.")]
Timed = Annotated[bool, typer.Option(help="Time the cases that are marked for it.")]
Kernels = Annotated[
    bool,
    typer.Option(help="With --no-kernels, a case that passes is evidence without using a kernel."),
]
Slowdown = Annotated[
    float, typer.Option(metavar="PERCENT", help="A timed launch may get this much slower.")
]
AllowCode = Annotated[
    bool,
    typer.Option("--allow-code-changes", help="List worse generated code, and let it through."),
]
Share = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="PATH",
        envvar="KERNELGATE_SHARE",
        help="A file or folder, such as one of downloads, that all envs may share. Repeatable.",
    ),
]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write this format.")]


def _cache(chosen: Path | None) -> Path:
    from platformdirs import user_cache_path

    return chosen or user_cache_path("kernelgate")


def _settings(
    results: Path,
    cache: Path | None,
    arch: str | None = None,
    require: Require | None = None,
    recreate: bool = False,
    outputs: tuple[Path, ...] = (),
    share: list[Path] | None = None,
) -> "Settings":
    from kernelgate.envs.run import Settings
    from kernelgate.machine.hardware import parse_arch

    cache, arch = _cache(cache), arch and parse_arch(arch)
    settings = Settings(results, cache / "envs", cache, arch, require, recreate, outputs)
    return replace(settings, share=tuple(share or ()))


def _policy(timing: bool, max_slowdown: float, allow_code_changes: bool, kernels: bool) -> Policy:
    if not 0 <= max_slowdown < math.inf:
        raise InputError(f"--max-slowdown is a percentage from 0 up, not {max_slowdown:g}")
    return Policy(max_slowdown if timing else None, not allow_code_changes, kernels)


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
    results: Annotated[Path, typer.Option(help="For the records and the report.")] = LOCAL,
    arch: Arch = None,
    require: Annotated[
        Require | None,
        typer.Option(
            help="With `run`, a GPU is needed; with `compile`, not even one that is there."
        ),
    ] = None,
    cache: Cache = None,
    env_folder: Annotated[Path | None, typer.Option(hidden=True)] = None,
    share: Share = None,
    recreate: Recreate = False,
    headers: Headers = None,
    added: With = None,
    toolchain: ToolchainName = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run one of N parts, for a CI job matrix.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Run only what the record has no result for.")
    ] = False,
    sanitize: Annotated[
        bool, typer.Option("--sanitize", help="Run the cases under compute-sanitizer.")
    ] = False,
    sanitize_tool: Annotated[
        Tool | None, typer.Option(show_default="memcheck", help="Likewise, with this tool.")
    ] = None,
    kernels: Kernels = True,
    timing: Timed = True,
) -> None:
    """Build each env and run the built-in suites in it, or the tests that PYTEST_ARGS name."""
    from kernelgate.case.options import OFF
    from kernelgate.commands import run
    from kernelgate.envs.mode import Mode

    settings = _settings(results, cache, arch, require, recreate, share=share)
    settings, args = replace(settings, envs=env_folder or settings.envs), context.obj or []
    settings = replace(
        settings, mode=Mode.of(shard, resume, sanitize, sanitize_tool), kernels=kernels
    )
    args = args if timing else [OFF, *args]
    code = run.run(envs, args, settings, headers, added=added or (), toolchain=toolchain)
    raise typer.Exit(code)


@app.command()
def gate(
    context: typer.Context,
    baseline: Annotated[
        str,
        typer.Argument(
            help="The pins in use: an env name, a pins file, REVISION:FILE, a wheel, a URL, "
            "a folder of headers, a record, or a folder of its shards."
        ),
    ],
    candidate: Annotated[
        str, typer.Argument(metavar="CANDIDATE [-- PYTEST_ARGS]", help="The new pins, likewise.")
    ],
    require: Annotated[
        Require, typer.Option(help="With `compile`, builds are evidence enough.")
    ] = Require.RUN,
    added: With = None,
    with_baseline: WithOne = None,
    with_candidate: WithOne = None,
    markdown: Output = None,
    junit: Output = None,
    json: Output = None,
    waivers: Annotated[
        Path | None,
        typer.Option(metavar="FILE", show_default="the nearest pyproject.toml", help="Waivers."),
    ] = None,
    known_issues: KnownIssues = BUILT_IN,
    reuse: Annotated[bool, typer.Option(help="Reuse a baseline whose inputs are the same.")] = True,
    results: Results = LOCAL,
    arch: Arch = None,
    cache: Cache = None,
    share: Share = None,
    recreate: Recreate = False,
    headers: Headers = None,
    toolchain: ToolchainName = None,
    kernels: Kernels = True,
    timing: Timed = True,
    max_slowdown: Slowdown = DEFAULT_SLOWDOWN,
    allow_code_changes: AllowCode = False,
) -> None:
    """Run the tests under both pins. Exits with 0 for UPGRADE, 1 for HOLD and 3 for UNKNOWN."""
    from kernelgate.commands import gate as command
    from kernelgate.commands.gate.request import Request

    named = {"markdown": markdown, "junit": junit, "json": json}
    outputs = {kind: path for kind, path in named.items() if path}
    sides, added_to = (baseline, candidate), (with_baseline or (), with_candidate or ())
    policy = _policy(timing, max_slowdown, allow_code_changes, kernels)
    request = Request(
        sides, require, context.obj or (), added or (), added_to, toolchain, headers, reuse, policy
    )

    def settings() -> "Settings":
        # Without a GPU the sides are still built, since a build that breaks is an answer too.
        of_runs = None if require is Require.RUN else require
        return _settings(results, cache, arch, of_runs, recreate, tuple(outputs.values()), share)

    verdict = command.gate(request, settings, read_known_issues(known_issues), waivers, outputs)
    raise typer.Exit(verdict.value)


@app.command()
def bisect(
    context: typer.Context,
    good: Annotated[str, typer.Argument(help="An env name, such as tilelang-0.1.9.")],
    bad: Annotated[str, typer.Argument(metavar="BAD [-- PYTEST_ARGS]", help="Another.")],
    added: With = None,
    require: Annotated[
        Require | None,
        typer.Option(
            help="With `run`, a GPU is needed; with `compile`, not even one that is there."
        ),
    ] = None,
    pre: Pre = False,
    known_issues: KnownIssues = BUILT_IN,
    results: Results = LOCAL,
    arch: Arch = None,
    cache: Cache = None,
    share: Share = None,
    kernels: Kernels = True,
    timing: Timed = True,
    max_slowdown: Slowdown = DEFAULT_SLOWDOWN,
    allow_code_changes: AllowCode = False,
) -> None:
    """Name the first release that regresses. Exits with 0, 1 if none does, or 3 if unsure."""
    from kernelgate.commands import bisect as command

    settings = _settings(results, cache, arch, require, share=share)
    issues = read_known_issues(known_issues)
    args, policy = context.obj or (), _policy(timing, max_slowdown, allow_code_changes, kernels)
    code = command.bisect((good, bad), args, added or (), settings, issues, pre=pre, policy=policy)
    raise typer.Exit(code)


@app.command()
def repro(
    record: Annotated[Path, typer.Argument(help="The record in which the case fails.")],
    case_id: Annotated[str, typer.Argument(help="As the gate prints it.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="Where the bundle goes.")],
    good: Annotated[
        Path | None,
        typer.Option(metavar="RECORD", show_default="the nearest", help="One in which it works."),
    ] = None,
    code: Annotated[bool, typer.Option(help="Run the case again for its generated code.")] = True,
    known_issues: KnownIssues = BUILT_IN,
    cache: Cache = None,
) -> None:
    """Write a bundle to attach to an upstream bug. Nothing is sent anywhere."""
    from kernelgate.commands import repro as command

    settings = _settings(output, cache) if code else None
    issues = read_known_issues(known_issues)
    for line in command.repro(record, case_id, output, good, settings, issues):
        print(printable(line))


@app.command()
def known(
    pins: Annotated[list[str], typer.Argument(help="As a side of the gate.")],
    known_issues: KnownIssues = BUILT_IN,
) -> None:
    """List the known issues of these pins, and the nearest version without them. Runs nothing."""
    from kernelgate.commands.known import describe_known

    print(describe_known(pins, read_known_issues(known_issues)))


@app.command()
def releases(
    pins: Annotated[
        list[str] | None,
        typer.Argument(show_default="the newest recorded", help="As a side of the gate."),
    ] = None,
    pre: Pre = False,
) -> None:
    """Print the env name of each release that is newer than these pins."""
    from kernelgate.commands.releases import newer_releases
    from kernelgate.envs.failure import EnvFailure

    try:
        sys.stdout.writelines(f"{name}\n" for name in newer_releases(pins or (), pre=pre))
    except EnvFailure as failure:
        print(f"kernelgate: {failure}", file=sys.stderr)
        raise typer.Exit(UNKNOWN) from None


@app.command()
def doctor(cache: Cache = None) -> None:
    """Say what this machine can build and run, and why not."""
    from kernelgate.commands.doctor import examine

    print(examine(_cache(cache)))


@app.command()
def report(
    sources: Annotated[list[Path], typer.Argument(metavar="RECORD_OR_DIR...")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")],
    known_issues: KnownIssues = BUILT_IN,
) -> None:
    """Write the suite-by-env matrix as index.html, compatibility.md and matrix.json."""
    from kernelgate.commands import report as command

    command.report(sources, read_known_issues(known_issues), output)


def exit_with(command: Callable[[], int]) -> NoReturn:
    """Exit with the command's code, but never with that of a verdict that nobody got."""
    output = streams.protect()
    code = _exit_code(command)
    sys.stdout.flush()
    if output.error and code != INTERRUPTED:
        code = _fail(f"cannot write to standard output: {output.error.strerror}", UNKNOWN)
    sys.exit(code)


def _exit_code(command: Callable[[], int]) -> int | str | None:
    try:
        return command()
    except SystemExit as end:
        return end.code
    except InputError as error:
        return _fail(str(error), USAGE)
    except (MachineError, OSError) as error:
        return _fail(str(error), UNKNOWN)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:  # A bug. Python would exit with 1, which is HOLD.
        traceback.print_exc()
        return UNKNOWN


def _fail(message: str, code: int) -> int:
    print(f"kernelgate: {printable(message.strip())}", file=sys.stderr)
    return code


def _sort_tox_args(mixed: list[str]) -> list[str]:
    """Put the options of `run` first, and all other arguments after a `--` for pytest."""
    command = typer.main.get_group(app).commands["run"]
    takes_value = {
        name: not getattr(option, "is_flag", False)
        for option in command.params
        for name in (*option.opts, *option.secondary_opts)
        if name.startswith("--")
    }
    arch = os.environ.pop("KERNELGATE_TOX_ARCH", "")
    own, for_pytest, words = [f"--arch={arch}"] if arch else [], ["--"], iter(mixed)
    for word in words:
        if word == "--":
            for_pytest += words
        elif word.partition("=")[0] not in takes_value:
            for_pytest.append(word)
        else:
            own += [word, *islice(words, takes_value.get(word, False))]
    return [*own, *for_pytest]


def main() -> NoReturn:
    args, pytest_args = sys.argv[1:], []
    if args[:1] == ["run"] and FROM_TOX in args:
        lifetime.die_with_parent()
        split = args.index(FROM_TOX)
        args = [*args[:split], *_sort_tox_args(args[split + 1 :])]
    if args[:1] in (["run"], ["gate"], ["bisect"]) and "--" in args[2:]:
        split = args.index("--")
        args, pytest_args = args[:split], args[split + 1 :]
    exit_with(lambda: app(args, prog_name="kernelgate", obj=pytest_args))
