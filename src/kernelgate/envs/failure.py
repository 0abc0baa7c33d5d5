"""An env that cannot be had, and the record that says so."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from kernelgate.envs.mode import Mode
from kernelgate.machine.provenance import describe_run
from kernelgate.records import ROOT, Case, Identity, RecordWriter
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.records.scrub import scrub


class EnvFailure(Exception):
    """It goes into the record, as the outcome of every case."""

    def __init__(self, outcome: Outcome, message: str, toolchain: Identity | None = None) -> None:
        super().__init__(message)
        #: Set where the toolchain was installed and is itself at fault.
        self.toolchain = toolchain
        self.outcome = outcome


def record_without_cases(
    path: Path,
    env: str,
    arch: str | None,
    failure: EnvFailure | None = None,
    packages: Mapping[str, str] | None = None,
    mode: Mode | None = None,
) -> None:
    """The record of a run that has not reached pytest, or never will."""
    toolchain = failure.toolchain if failure else None
    run = replace(describe_run(env, arch), toolchain=toolchain, packages=packages or {})
    run = replace(run, origins=None, notes=())
    if mode:
        run = replace(run, shard=mode.shard, sanitizer=mode.sanitizer)
    with closing(RecordWriter(path, run)) as writer:
        if failure:
            message = scrub(str(failure), Path.cwd())
            writer.add(Case(ROOT, failure.outcome, phase=Phase.IMPORT, message=message, scope=True))
