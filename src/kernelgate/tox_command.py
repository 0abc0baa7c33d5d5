"""The command in tox.ini: `kernelgate run`, with the env and its folders taken from tox."""

import argparse
import os
from pathlib import Path

from kernelgate import lifetime, main_job
from kernelgate.cli import exit_with
from kernelgate.envs.mode import Mode
from kernelgate.envs.run import Settings
from kernelgate.machine import parse_arch
from kernelgate.outcomes import Require
from kernelgate.records.sanitizer import Tool


def _main() -> int:
    lifetime.die_with_parent()
    parser = argparse.ArgumentParser("tox -e ENV --", add_help=False, allow_abbrev=False)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--arch", default=os.environ.get("KERNELGATE_TOX_ARCH"))
    parser.add_argument("--require", type=Require, choices=list(Require), default=Require.COMPILE)
    parser.add_argument("--headers", type=Path)
    parser.add_argument("--shard")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--sanitize", action="store_true")
    parser.add_argument("--sanitize-tool", choices=[tool.value for tool in Tool])
    own, pytest_args = parser.parse_known_args()
    settings = Settings(
        results=own.results,
        envs=Path(os.environ["TOX_ENV_DIR"], "pinned"),  # So that `tox -r` rebuilds it.
        shared=Path(os.environ["TOX_WORK_DIR"], ".shared"),
        arch=parse_arch(own.arch) if own.arch else None,
        require=own.require,
        mode=Mode.of(own.shard, own.resume, own.sanitize, own.sanitize_tool),
    )
    return main_job.run([os.environ["TOX_ENV_NAME"]], pytest_args, settings, own.headers)


if __name__ == "__main__":
    exit_with(_main)
