"""The `kernelgate` command. Each subcommand imports what it needs, so that start-up stays quick."""

import math
import os
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from kernelgate import __version__
from kernelgate.commands.exiting import exit_with
from kernelgate.envs.settings import Settings
from kernelgate.errors import InputError
from kernelgate.gate.finding import DEFAULT_SLOWDOWN, Policy
from kernelgate.machine import lifetime
from kernelgate.records.known_issues import BUILT_IN, read_known_issues
from kernelgate.records.model import Tool, parse_shard, sanitizer_tool
from kernelgate.records.outcomes import Require
from kernelgate.records.text import printable

LOCAL = Path("reports/local")

#: tox.ini passes this option to `run`, and then all the arguments after tox's own `--`.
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
Recreate = Annotated[bool, typer.Option("--recreate", help="Rebuild the envs.")]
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
    str | None,
    typer.Option(metavar="NAME", help="The toolchain to test, if the pins hold several."),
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
Required = Annotated[
    Require | None,
    typer.Option(help="With `run`, a GPU is needed; with `compile`, an unusable one is no error."),
]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write this format.")]


def _cache(given: Path | None) -> Path:
    from platformdirs import user_cache_path

    return given or user_cache_path("kernelgate")


def _settings(
    results: Path,
    cache: Path | None,
    arch: str | None = None,
    require: Require | None = None,
    share: list[Path] | None = None,
) -> Settings:
    from kernelgate.machine.hardware import parse_arch

    cache, arch = _cache(cache), arch and parse_arch(arch)
    return Settings(results, cache / "envs", cache, arch, require, share=tuple(share or ()))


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
    require: Required = None,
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

    settings = _settings(results, cache, arch, require, share)
    settings = replace(
        settings,
        envs=env_folder or settings.envs,
        recreate=recreate,
        shard=None if shard is None else parse_shard(shard),
        resume=resume,
        sanitizer=sanitizer_tool(sanitize, sanitize_tool),
        require_kernel=kernels,
    )
    args = [*([] if timing else [OFF]), *(context.obj or ())]
    raise typer.Exit(run.run(envs, args, settings, headers, added or (), toolchain))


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
    after: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The results of this gate without a GPU. Run only the cases that it chose.",
        ),
    ] = None,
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
    args, both = context.obj or (), added or ()
    request = Request(
        sides, require, args, both, added_to, toolchain, headers, reuse, policy, results, after
    )

    def settings() -> Settings:
        # Without a GPU the sides are still built, since a build that breaks is an answer too.
        needed = None if require is Require.RUN and not after else require
        common = _settings(results, cache, arch, needed, share)
        return replace(common, recreate=recreate, outputs=tuple(outputs.values()))

    verdict = command.gate(request, settings, read_known_issues(known_issues), waivers, outputs)
    raise typer.Exit(verdict.value)


@app.command()
def bisect(
    context: typer.Context,
    good: Annotated[str, typer.Argument(help="An env name, such as tilelang-0.1.9.")],
    bad: Annotated[str, typer.Argument(metavar="BAD [-- PYTEST_ARGS]", help="Another env name.")],
    added: With = None,
    require: Required = None,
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

    settings = _settings(results, cache, arch, require, share)
    issues = read_known_issues(known_issues)
    args, policy = context.obj or (), _policy(timing, max_slowdown, allow_code_changes, kernels)
    raise typer.Exit(command.bisect((good, bad), args, added or (), settings, issues, pre, policy))


@app.command()
def repro(
    record: Annotated[Path, typer.Argument(help="The record in which the case fails.")],
    case_id: Annotated[str, typer.Argument(help="The case's id, as the gate prints it.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="Where the bundle goes.")],
    good: Annotated[
        Path | None,
        typer.Option(
            metavar="RECORD", show_default="the nearest", help="A record in which it works."
        ),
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
    pins: Annotated[list[str], typer.Argument(help="Pins, as for `gate`.")],
    known_issues: KnownIssues = BUILT_IN,
) -> None:
    """List the known issues of these pins, and the nearest version without them. Runs nothing."""
    from kernelgate.commands.known import describe_known

    print(describe_known(pins, read_known_issues(known_issues)))


@app.command()
def releases(
    pins: Annotated[
        list[str] | None,
        typer.Argument(show_default="the newest recorded", help="Pins, as for `gate`."),
    ] = None,
    pre: Pre = False,
) -> None:
    """Print the env name of each release that is newer than these pins."""
    from kernelgate.commands.releases import newer_releases

    sys.stdout.writelines(f"{name}\n" for name in newer_releases(pins or (), pre=pre))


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


def split_args(args: list[str]) -> tuple[list[str], list[str]]:
    """Split a command line into kernelgate's own arguments and pytest's."""
    if args[:1] == ["run"] and FROM_TOX in args:
        split = args.index(FROM_TOX)
        args = [*args[:split], *_sort_tox_args(args[split + 1 :])]
    if args[:1] in (["run"], ["gate"], ["bisect"]) and "--" in args[2:]:
        return args[: args.index("--")], args[args.index("--") + 1 :]
    return args, []


def main() -> NoReturn:
    if FROM_TOX in sys.argv:
        lifetime.die_with_parent()
    args, pytest_args = split_args(sys.argv[1:])
    exit_with(lambda: app(args, prog_name="kernelgate", obj=pytest_args))
