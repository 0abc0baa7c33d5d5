"""Supports workers that `--tx` starts with files, packages or a GPU of their own."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from kernelgate.case import options
from kernelgate.checks.sanitizer import launch
from kernelgate.errors import MachineError
from kernelgate.machine import hardware
from kernelgate.machine.provenance import installed_packages
from kernelgate.records import Case, Run
from kernelgate.records.scrub import scrub
from kernelgate.runner.xdist.worker_config import RemoteWorker, WorkerConfig
from kernelgate.toolchains import TOOLCHAINS

_MUST_MATCH = ("kernelgate", "torch", *(each.distribution for each in TOOLCHAINS.values()))


def describe(node: Any, run: Run, root: Path) -> RemoteWorker | None:
    """None for a worker that is a plain subprocess of the controller."""
    spec = node.gateway.spec
    if spec.popen and not (spec.chdir or spec.python or spec.via or spec.env):
        return None
    remote_root = None
    if spec.chdir:  # xdist copies each folder of `--rsyncdir` to the host, under its own name.
        copied = (each for each in node.nodemanager.roots if root.is_relative_to(each))
        remote_root = next((str(root.relative_to(each.parent)) for each in copied), None)
    packages = {name: run.packages[name] for name in _MUST_MATCH if name in run.packages}
    return RemoteWorker(remote_root, run.gpu, packages)


def masked(case: Case, worker: WorkerConfig, root: str) -> Case:
    """Mask a message on the worker's host, whose name and paths the controller does not know."""
    return replace(case, message=scrub(case.message, Path(root))) if worker.remote else case


def adapt_to_host(config: pytest.Config, worker: WorkerConfig) -> WorkerConfig:
    """The settings for this worker's host. Raises MachineError if it is unlike the record's."""
    if not (remote := worker.remote):
        return worker
    device, installed = hardware.find_device(), installed_packages(sys.path)
    wanted = {"GPU": remote.gpu} | dict(remote.packages)
    found = {"GPU": device.model if device else None} | installed
    for name, value in wanted.items():
        if found.get(name) != value:
            raise MachineError(
                f"a worker's {name} is {found.get(name) or 'absent'} and the controller's is "
                f"{value or 'absent'}, but one record describes one kind of machine"
            )
    args = config.invocation_params.args
    invocation = replace(
        worker.invocation,
        args=(*args, *([f"--rootdir={remote.root}"] if remote.root else [])),
        cwd=str(config.invocation_params.dir),
        sys_path=tuple(sys.path),
        launcher=launch.launcher(config, options.sanitizer(config.option), worker.target),
    )
    visible = os.environ.get(hardware.VISIBLE)
    return replace(worker, invocation=invocation, gpus=hardware.gpu_orders(), visible=visible)
