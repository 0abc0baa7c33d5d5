"""Which tests a run's pytest arguments mean: the built-in suites or the user's own."""

import argparse
import hashlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import pytest
from _pytest.config import get_config

from kernelgate import PACKAGE
from kernelgate.case import options
from kernelgate.errors import InputError
from kernelgate.machine.capacity import workers
from kernelgate.toolchains import Toolchain

PLUGIN = "kernelgate.runner.plugin"
_SUITES = "suites"


class Selection:
    def __init__(self, args: Sequence[str]) -> None:
        self._args = list(args)
        paths = list(_parse(self._args).file_or_dir)
        self._inside = {path: inside for path in paths if (inside := _inside_suites(path))}
        if self._inside and len(self._inside) < len(set(paths)):
            raise InputError("run the built-in suites and your own tests in separate commands")
        for path in set(paths) - self._inside.keys():
            # Checked before an env is built. After an option it may be that option's value.
            before = self._args[max(self._args.index(path) - 1, 0)]
            after_option = before.startswith("-") and "=" not in before
            if not after_option and not Path(path.partition("::")[0]).exists():
                raise InputError(f"no such test file or folder: {path}")
        self.built_in = bool(self._inside) or not paths

    @property
    def args(self) -> list[str]:
        """As the user gave them."""
        return list(self._args)

    def pytest_args(self, toolchain: Toolchain, package: Path, cache: Path) -> list[str]:
        """`package` is kernelgate's folder as the env sees it, which gives the ids their root."""
        if not self.built_in:
            project = hashlib.sha256(bytes(Path.cwd())).hexdigest()[:12]
            return ["-p", PLUGIN, f"--override-ini=cache_dir={cache / project}", *self._args]
        args = [f"{package}/{self._inside[a]}" if a in self._inside else a for a in self._args]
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


def check_machine(args: Sequence[str]) -> None:
    """Refuse an unusable GPU as pytest would with these arguments, before an env is built."""
    options.check_machine(_parse([*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *args]))


def _parse(args: list[str]) -> argparse.Namespace:
    """Only pytest's own parser can tell the path in `-x tests` from the value in `-k tests`."""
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
    suites = (PACKAGE / _SUITES).resolve()
    if not (path.exists() and path.resolve().is_relative_to(suites)):
        return None
    return f"{_SUITES / path.resolve().relative_to(suites)}{separator}{case}"
