"""Works out whether pytest's arguments select the built-in suites or the user's own tests."""

import argparse
import functools
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import pytest
from _pytest.config import get_config

from kernelgate import PACKAGE
from kernelgate.case import options
from kernelgate.envs.spec import SuiteSource
from kernelgate.errors import InputError
from kernelgate.machine import digests
from kernelgate.machine.capacity import workers
from kernelgate.toolchains import Toolchain

PLUGIN = "kernelgate.runner.plugin"
_SUITES = "suites"
#: The files of `suites` and `fixtures` that decide how a case ends.
_SOURCES = (".py", ".cu", ".cuh", ".ini")


class Selection:
    def __init__(self, args: Sequence[str]) -> None:
        self.args = list(args)
        paths = list(_parse(self.args).file_or_dir)
        self._inside = {path: inside for path in paths if (inside := _inside_suites(path))}
        if self._inside and len(self._inside) < len(set(paths)):
            raise InputError("run the built-in suites and your own tests in separate commands")
        for path in set(paths) - self._inside.keys():
            # Checked before an env is built. After an option it may be that option's value.
            before = self.args[max(self.args.index(path) - 1, 0)]
            after_option = before.startswith("-") and "=" not in before
            if not after_option and not Path(path.partition("::")[0]).exists():
                raise InputError(f"no such test file or folder: {path}")
        self.source = SuiteSource.USER if paths and not self._inside else SuiteSource.BUILT_IN
        # These options decide which record is written, so they are needed before pytest starts.
        for option in (argument.partition("=")[0] for argument in args):
            if option in ("--kernelgate-shard", "--kernelgate-resume"):
                own = option.replace("kernelgate-", "")
                raise InputError(f"{option} is for plain pytest; use `kernelgate run {own}`")
            # Passing it on would overwrite the record. A user's conftest may define its own.
            if option == "--resume" and self.source is SuiteSource.BUILT_IN:
                raise InputError("--resume goes before the `--` of `kernelgate run`")

    def pytest_args(self, toolchain: Toolchain, package: Path, cache: Path) -> list[str]:
        """All of pytest's arguments. `package` is kernelgate's folder in the env, the ids' root."""
        if self.source is SuiteSource.USER:
            project = digests.of_values(Path.cwd())[:12]
            return ["-p", PLUGIN, f"--override-ini=cache_dir={cache / project}", *self.args]
        args = [f"{package}/{self._inside[a]}" if a in self._inside else a for a in self.args]
        suites = [] if self._inside else [f"{package}/{_SUITES}/{s}" for s in toolchain.suites]
        return [
            *("--disable-plugin-autoload", "-p", "xdist.plugin", "-p", PLUGIN),
            *(f"--config-file={package}/{_SUITES}/pytest.ini", f"--rootdir={package}"),
            f"--override-ini=cache_dir={cache}",
            f"--override-ini=kernelgate_preload=torch {' '.join(toolchain.preload)}",
            "--override-ini=kernelgate_independent=true",
            f"--override-ini=kernelgate_earlier=matrix/results/{toolchain.name}-[0-9]*.jsonl.gz",
            f"--numprocesses={workers(toolchain.worker_memory)}",
            *args,
            *suites,
        ]


def select(args: Sequence[str], *, timed: bool = True) -> Selection:
    """Select tests to compare. A configured `-x` is undone, or an old failure hides the rest."""
    return Selection(["--maxfail=0", "--tb=short", *([] if timed else [options.OFF]), *args])


def check_machine(args: Sequence[str]) -> None:
    """Refuse an unusable GPU as pytest would with these arguments, before an env is built."""
    options.check_machine(_parse([*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *args]))


def _parse(args: list[str]) -> argparse.Namespace:
    """Use pytest's parser, which tells the path in `-x tests` from the value in `-k tests`."""
    config = get_config()
    for plugin in ("xdist.plugin", PLUGIN):
        config.pluginmanager.import_plugin(plugin)
    try:
        return config._parser.parse_known_args(args)
    except pytest.UsageError as error:
        raise InputError(f"pytest: {str(error).partition('error: ')[2] or error}") from None


def _inside_suites(argument: str) -> str | None:
    """The argument relative to the package, if it names built-in cases, as their ids do."""
    file, separator, case = argument.partition("::")
    path = Path(file) if Path(file).exists() else PACKAGE / file
    if not (path.exists() and (suites := _suites_around(path.resolve()))):
        return None
    return f"{_SUITES / path.resolve().relative_to(suites)}{separator}{case}"


def _suites_around(path: Path) -> Path | None:
    """The installed suites, or their copy in a checkout of kernelgate, if they hold the path."""
    if path.is_relative_to(installed := (PACKAGE / _SUITES).resolve()):
        return installed
    for folder in (path, *path.parents):
        if folder.name == _SUITES and (folder.parent / "src/kernelgate/__init__.py").is_file():
            if changed := _first_difference(PACKAGE, folder.parent):
                raise InputError(
                    f"{folder.parent} is a checkout of kernelgate whose {changed} differs "
                    "from the installed copy; run its suites there with `tox -e ENV -- PATH`"
                )
            return folder
    return None


@functools.cache  # Every path among the arguments asks.
def _first_difference(installed: Path, checkout: Path) -> Path | None:
    changed = _sources(installed).items() ^ _sources(checkout).items()
    return min((file for file, _ in changed), default=None)


def _sources(root: Path) -> dict[Path, bytes]:
    """The code of the suites and their fixtures by file, whatever its line endings."""
    files = (file for name in (_SUITES, "fixtures") for file in digests.walk(root / name))
    return {
        file.relative_to(root): file.read_bytes().replace(b"\r\n", b"\n")
        for file in files
        if file.suffix in _SOURCES and not file.name.startswith(".")
    }
