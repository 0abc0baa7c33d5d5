"""The record of one run, which may be a shard or finish an earlier one."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pytest

from kernelgate import health
from kernelgate.errors import InputError
from kernelgate.known_issues import KnownIssue
from kernelgate.outcomes import Outcome
from kernelgate.records import Case, Record, RecordWriter, Run, resume
from kernelgate.records.plan import PlanLine
from kernelgate.records.shards import own_part
from kernelgate.runner import options
from kernelgate.runner.messages import Planned
from kernelgate.runner.source_digest import source_digest
from kernelgate.runner.splitting import split


class Recording:
    """A record that is resumed is not touched until its header and its plan are found to fit."""

    def __init__(
        self, path: Path, run: Run, config: pytest.Config, parsed: argparse.Namespace
    ) -> None:
        shard = parsed.kernelgate_shard
        self._path = shard.file(path) if shard and not path.is_dir() else path
        self._run = run = replace(
            run,
            env=run.env.removesuffix(shard.suffix) if shard else run.env,
            shard=shard,
            sanitizer=options.sanitizer(parsed),
            sources=source_digest(config.invocation_params.dir, parsed.file_or_dir),
        )
        self._earlier = resume.read_interrupted(self._path) if parsed.kernelgate_resume else None
        if self._earlier:
            resume.check_run(self._path, self._earlier.run, run)
        self._writer = None if self._earlier else RecordWriter(self._path, run)
        self._kept: Sequence[Case] = ()

    @property
    def record(self) -> Record:
        """What has been written so far, without the cases of other shards."""
        return own_part(self._writer.record) if self._writer else Record(self._run, {})

    def plan(self, scopes: Iterable[str], cases: Mapping[str, Planned]) -> tuple[Planned, ...]:
        """List all, by their ids in the record, and give the cases that are this run's to do."""
        ids = tuple(dict.fromkeys([*scopes, *cases]))
        mutants = {id: case.mutant for id, case in cases.items() if case.mutant}
        plan = PlanLine(ids, mutants)
        if self._run.shard:
            shards = split(cases, self._run.shard.count)
            plan = replace(plan, shards=tuple(shards.get(id, 0) for id in ids))
        if self._writer:
            self._writer.plan(plan)
        elif earlier := self._earlier:
            try:
                resume.check_plan(self._path, earlier, plan.not_run())
                kept = resume.answered(earlier)
                self._writer = RecordWriter.continuing(self._path, earlier.run, plan, kept)
            except InputError as error:
                raise pytest.UsageError(f"kernelgate: {error}") from None
            self._kept = kept
        left = {id for id, case in self.record.results.items() if case.outcome is Outcome.NOT_RUN}
        return tuple(case for id, case in cases.items() if id in left)

    def add(self, case: Case) -> None:
        """The first result of a case stands."""
        if self._writer:
            planned = self._writer.record.results.get(case.id)
            if planned is None or planned.outcome is Outcome.NOT_RUN:
                shard = planned.shard if planned else None
                self._writer.add(case if case.shard == shard else replace(case, shard=shard))

    def exit_code(self, code: int, issues: Sequence[KnownIssue]) -> int:
        """pytest's, as it would be had it seen the results that were kept."""
        if not self._kept or code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            return code
        failed = any(health.fails(case, issues, self._run.toolchain) for case in self._kept)
        return pytest.ExitCode.TESTS_FAILED if failed else pytest.ExitCode.OK

    def remarks(self) -> list[str]:
        """For the closing summary."""
        remarks = [f"resumed: {len(self._kept)} earlier results are kept"] if self._kept else []
        if self._writer and self._run.shard:
            own, whole = len(self.record.results), len(self._writer.record.results)
            remarks.append(f"shard {self._run.shard} has {own} of {whole} cases: {self._path.name}")
        return remarks

    def close(self) -> None:
        if self._writer:
            self._writer.close()
