"""Writes the record of one run, which may be a shard or resume an earlier run."""

import argparse
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pytest

from kernelgate.case import options
from kernelgate.checks.subjects.choice import subjects
from kernelgate.errors import InputError, MachineError
from kernelgate.machine.digests import source_digest
from kernelgate.records import Case, Record, RecordWriter, Run, resume, run_status
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.model import PlanLine
from kernelgate.records.outcomes import Outcome
from kernelgate.records.shards import own_part
from kernelgate.runner.isolation.masking import Masker
from kernelgate.runner.isolation.messages import Planned
from kernelgate.runner.sampling import draw
from kernelgate.runner.splitting import split
from kernelgate.toolchains.package import installed


class Recording:
    """A resumed record is left as it is until its header and its plan are known to match."""

    def __init__(
        self, path: Path, run: Run, config: pytest.Config, parsed: argparse.Namespace
    ) -> None:
        shard = parsed.kernelgate_shard
        self._path = shard.file(path) if shard and not path.is_dir() else path
        names = subjects(parsed)
        versions = {name: found.version for name in names if (found := installed(name))}
        self._run = run = replace(
            run,
            env=run.env.removesuffix(shard.suffix) if shard else run.env,
            packages={**run.packages, **versions},
            subjects=names,
            shard=shard,
            sanitizer=options.sanitizer(parsed),
            sources=source_digest(config.invocation_params.dir, parsed.file_or_dir),
        )
        self._earlier = resume.read_interrupted(self._path) if parsed.kernelgate_resume else None
        if self._earlier:
            resume.check_run(self._path, self._earlier.run, run)
        self._writer = None if self._earlier else RecordWriter(self._path, run)
        self._kept: Sequence[Case] = ()
        self._sample = parsed.kernelgate_sample
        self.masker = Masker(config.invocation_params.dir)
        #: A write has failed, and the run is ending with that error.
        self.broken = False

    @property
    def record(self) -> Record:
        """The results written so far, without the cases of other shards."""
        return own_part(self._writer.record) if self._writer else Record(self._run, {})

    def plan(self, scopes: Iterable[str], planned: Iterable[Planned]) -> tuple[Planned, ...]:
        """Write the plan of all cases, and return those that this run has to run."""
        scopes = [self.masker.id(scope) for scope in scopes]
        cases = {self.masker.id(case.nodeid): case for case in planned}
        if sample := self._sample:
            drawn, sample = draw(cases, sample)
            cases = {id: case for id, case in cases.items() if id in drawn}
        ids = tuple(dict.fromkeys([*scopes, *cases]))
        mutants = {id: self.masker.mutant(case.mutant) for id, case in cases.items() if case.mutant}
        plan = PlanLine(ids, mutants, sample=sample)
        if self._run.shard:
            shards = split(cases, self._run.shard.count)
            plan = replace(plan, shards=tuple(shards.get(id, 0) for id in ids))
        with self._writing():
            if self._writer:
                self._writer.plan(plan)
            elif earlier := self._earlier:
                resume.check_plan(self._path, earlier, plan.not_run())
                kept = resume.answered(earlier)
                self._writer = RecordWriter.continuing(self._path, earlier.run, plan, kept)
                self._kept = kept
        left = {id for id, case in self.record.results.items() if case.outcome is Outcome.NOT_RUN}
        return tuple(case for id, case in cases.items() if id in left)

    def add(self, case: Case) -> None:
        """Write a result, unless the case has one already. A subtest is in its test's shard."""
        if not self._writer or self.broken:
            return
        case, results = self.masker.case(case), self._writer.record.results
        if case.id not in results or results[case.id].outcome is Outcome.NOT_RUN:
            planned = results.get(case.subtest_of or case.id)
            with self._writing():
                self._writer.add(replace(case, shard=planned.shard if planned else None))

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """pytest ends a run with a single line only for a UsageError."""
        try:
            yield
        except (InputError, MachineError) as error:
            self.broken = True
            raise pytest.UsageError(f"kernelgate: {error}") from None

    def exit_code(self, code: int, issues: Sequence[KnownIssue]) -> int:
        """Correct pytest's exit code for the results that a resumed run has kept."""
        if not self._kept or code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            return code
        tests = (case for case in self._kept if not case.subtest_of)
        failed = any(run_status.fails(case, issues, self._run.toolchain) for case in tests)
        return pytest.ExitCode.TESTS_FAILED if failed else pytest.ExitCode.OK

    def remarks(self) -> list[str]:
        """Lines for the summary at the end of the run."""
        remarks = [f"resumed: {len(self._kept)} earlier results are kept"] if self._kept else []
        if self._writer and self._run.shard:
            own, whole = len(self.record.results), len(self._writer.record.results)
            remarks.append(f"shard {self._run.shard} has {own} of {whole} cases: {self._path.name}")
        return remarks

    def close(self) -> None:
        if self._writer and not self.broken:
            with self._writing():
                self._writer.close()
