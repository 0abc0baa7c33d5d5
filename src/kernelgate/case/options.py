"""The pytest plugin's options, and the keys under which it stores state in pytest."""

import argparse
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pytest

from kernelgate.case.deadlines import DEFAULT_DEADLINE, LONGEST, MULTIPLES, parse_seconds
from kernelgate.errors import InputError
from kernelgate.machine.hardware import Target, check_gpu, parse_arch
from kernelgate.records.model import Sample, Tool, Unit, parse_shard, sanitizer_tool
from kernelgate.records.outcomes import Phase, Require

T = TypeVar("T")

#: A session with a plugin of this name is itself a child.
CHILD_PLUGIN = "kernelgate-child"
TARGET = pytest.StashKey[Target]()
#: On an item, the value of its `gpu` fixture.
GPU = pytest.StashKey[Any]()

#: Under a sanitizer, every phase but the compile gets this many times its deadline.
SANITIZER_SLOWDOWN = 10

#: Names a pipe to which `kernelgate run` writes a byte once it has checked the env's import.
AFTER = "KERNELGATE_AFTER"

REQUIRE_KERNEL = "--kernelgate-require-kernel"
OFF = "--kernelgate-no-timing"
ONLY = "--kernelgate-only-timed"
SAMPLE = "--kernelgate-sample"
SUBJECT, MOVED = "--kernelgate-subject", "--kernelgate-moved"
_RECORD = "--kernelgate"
_RUNS_NOTHING = (
    "help",
    "version",
    "markers",
    "cacheshow",
    "collectonly",
    "showfixtures",
    "show_fixtures_per_test",
    "setuponly",
    "setupplan",
)


class _StoreRequire(argparse.Action):
    """Also stores whether `compile` was asked for by name, and not just left as the default."""

    def __call__(self, _: Any, parsed: argparse.Namespace, value: Any, *__: Any) -> None:
        parsed.kernelgate_require = value
        parsed.kernelgate_builds_only = value == Require.COMPILE


def add_options(parser: pytest.Parser) -> None:
    add = parser.getgroup("kernelgate").addoption
    add(_RECORD, metavar="FILE", help="run each case under supervision, and write a record")
    add(
        "--kernelgate-deadline",
        metavar="SECONDS",
        type=_checked(parse_seconds),
        default=DEFAULT_DEADLINE,
        help=f"a case's time apart from imports and compiles (default: {DEFAULT_DEADLINE:g})",
    )
    for phase, multiple in MULTIPLES.items():
        add(
            f"--kernelgate-{phase}-deadline",
            metavar="SECONDS",
            type=_checked(parse_seconds),
            help=f"the time for the {phase} phase (default: {multiple} times the deadline)",
        )
    add("--kernelgate-env", metavar="NAME", help="the env's name (default: FILE's, without .jsonl)")
    add(
        "--kernelgate-arch",
        metavar="ARCH",
        type=_checked(parse_arch),
        help="build for this GPU architecture (default: the GPU's, or sm_90a without one)",
    )
    add(
        "--kernelgate-require",
        action=_StoreRequire,
        choices=[level.value for level in Require],
        default=Require.COMPILE.value,
        help="with `run`, a case must pass on a GPU; with `compile`, an unusable GPU is no error",
    )
    add(
        REQUIRE_KERNEL,
        action="store_true",
        help="a run in which the toolchain built or ran no kernel is not green",
    )
    add(
        "--kernelgate-seed",
        type=int,
        default=0,
        help="varies the inputs of the `gpu` fixture's cases",
    )
    add(
        "--kernelgate-shard",
        metavar="I/N",
        type=_checked(parse_shard),
        help="run one of N parts; FILE's name gains .shard-I-of-N",
    )
    add("--kernelgate-resume", action="store_true", help="run only what FILE has no result for")
    add("--kernelgate-sanitize", action="store_true", help="run the cases under compute-sanitizer")
    add(
        "--kernelgate-sanitize-tool",
        choices=[tool.value for tool in Tool],
        help="run the cases under this tool of compute-sanitizer (default: memcheck)",
    )
    add(OFF, action="store_true", help="check the values of timed cases, and do not time them")
    # The gate times some cases again with this. Ids as arguments would add to the user's paths.
    add(ONLY, metavar="FILE", type=_read_ids, help=argparse.SUPPRESS)
    # `kernelgate library` passes this.
    add(SAMPLE, metavar="SIZE,PER,SEED", type=_checked(_parse_sample), help=argparse.SUPPRESS)
    add(
        SUBJECT,
        metavar="PACKAGE",
        action="append",
        default=[],
        help="record which cases run this package's code; a gate needs a good case that does",
    )
    # The gate names each package whose pin moves. Only those that bear on kernels become subjects.
    add(MOVED, metavar="PACKAGE", action="append", default=[], help=argparse.SUPPRESS)
    parser.addini(
        "kernelgate_preload",
        "modules imported once and shared by all case processes; they must not touch CUDA",
        type="args",
        default=["torch"],
    )
    parser.addini(
        "kernelgate_independent",
        "tests do not depend on each other's imports or fixtures, so import only what is run",
        type="bool",
        default=False,
    )
    parser.addini(
        "kernelgate_simulate",
        "where there is no GPU for the target, present one to the tests, and skip their launches",
        type="bool",
        default=True,
    )
    parser.addini(
        "kernelgate_earlier",
        "earlier records (* matches in a file's name), used to start the slowest kernels first",
        type="args",
    )


def is_wanted(options: argparse.Namespace) -> bool:
    """Whether to record: a command that only lists things must leave an earlier record alone."""
    listing = any(getattr(options, name, None) for name in _RUNS_NOTHING)
    needs_record = options.kernelgate_shard or options.kernelgate_resume or sanitizer(options)
    if needs_record and options.kernelgate is None and not listing:
        raise pytest.UsageError(f"kernelgate: to shard, resume or sanitize, add {_RECORD} FILE")
    return options.kernelgate is not None and not listing


def check_machine(options: argparse.Namespace) -> None:
    """Raise MachineError for a GPU that cannot be used, unless only a build was asked for."""
    if not getattr(options, "kernelgate_builds_only", False):
        check_gpu(options.kernelgate_arch)


def sanitizer(options: argparse.Namespace) -> Tool | None:
    """The sanitizer tool that the cases run under, if any."""
    return sanitizer_tool(options.kernelgate_sanitize, options.kernelgate_sanitize_tool)


def deadlines(options: argparse.Namespace) -> dict[str, float]:
    launch: float = options.kernelgate_deadline
    plain: dict[str, float] = {Phase.LAUNCH: launch} | {
        phase: getattr(options, f"kernelgate_{phase}_deadline") or multiple * launch
        for phase, multiple in MULTIPLES.items()
    }
    return stretched(plain) if sanitizer(options) else plain


def stretched(deadlines: Mapping[str, float]) -> dict[str, float]:
    return {
        phase: seconds if phase == Phase.COMPILE else min(seconds * SANITIZER_SLOWDOWN, LONGEST)
        for phase, seconds in deadlines.items()
    }


def without_record(args: Sequence[str]) -> Iterator[str]:
    """Drop `--kernelgate FILE`: an existing FILE would move pytest's rootdir, and so every id."""
    remaining = iter(args)
    for arg in remaining:
        if arg == _RECORD:
            next(remaining, None)
        else:
            yield arg


def _checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    def convert(text: str) -> T:
        try:
            return parse(text)
        except (InputError, ValueError) as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _parse_sample(text: str) -> Sample:
    size, per, seed = text.split(",")
    return Sample(int(size), Unit(per), int(seed))


def _read_ids(path: str) -> list[str]:
    try:
        return list(map(str, json.loads(Path(path).read_text())))
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error.strerror}") from None
