"""Runs the envs of a bisection, and judges each against the good end."""

from collections.abc import Sequence
from dataclasses import replace

from kernelgate.commands.bisect.mixes import Mixes
from kernelgate.commands.retiming import Retimer, compare_in_rounds, timed_on_both
from kernelgate.commands.trials import Trials
from kernelgate.envs import pip
from kernelgate.envs.base_python import likely_python
from kernelgate.envs.failure import NotOffered
from kernelgate.envs.spec import Spec
from kernelgate.gate import Change, Comparison, Policy, Verdict, compare
from kernelgate.gate.bisection import BisectResult, judge_step
from kernelgate.gate.finding import TimingRound
from kernelgate.gate.rules import code, speed
from kernelgate.records import Record
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.text import printable


class Probes:
    """Making one runs both ends."""

    def __init__(
        self, good: Spec, bad: Spec, trials: Trials, policy: Policy, issues: Sequence[KnownIssue]
    ) -> None:
        self._good, self._trials, self._policy = good, trials, policy
        #: The good end's first record, with which a second run of it is compared too.
        self._first, result = trials.run(good)
        result.check_usage(self._first)
        self._records: dict[Spec, Record] = {good: self._first, bad: trials.run(bad)[0]}
        #: The comparison of the good end with each env that was probed.
        self._steps: dict[Spec, Comparison] = {}
        #: The topic of the findings that are bisected. None when outcomes are.
        self._topic: str | None = None
        # Bisect outcomes, else code, else times: each may break in another release.
        for topic in (None, code.TOPIC, speed.TOPIC):
            self._topic = topic
            # Known bugs count for the ends alone: they would leave a step without an answer.
            ends = self._compare(good, bad, issues=issues)
            if ends.verdict is Verdict.HOLD:
                break
        self.ends = replace(ends, doubts=(*ends.doubts, *trials.shared.doubts()))
        self.regressed = {each.id for each in ends.having(Change.REGRESSION)}

    def probe(self, spec: Spec, *, again: bool = False) -> BisectResult:
        self._records[spec], result = self._trials.run(spec, again=again)
        self._steps[spec] = self._compare(self._good, spec, self.regressed)
        status = judge_step(self.ends, self._steps[spec], self._topic)
        if isinstance(result.failure, NotOffered):
            # This raises if the index is down. Otherwise a dependency of the release is missing.
            pip.releases(
                likely_python(), spec.toolchain.distribution, *spec.pins.install_options, pre=True
            )
            status = BisectResult.UNUSABLE
        print(printable(f"{spec.label}: {status}{' (second run)' if again else ''}"), flush=True)
        return status

    def mixes(self, good: Spec, bad: Spec) -> Mixes:
        """The envs between two that have been run."""
        return Mixes(good, bad, (self._records[good].run, self._records[bad].run))

    def why_unconfirmed(self, good: Spec, bad: Spec) -> str | None:
        """Run both sides of a boundary a second time, and say why it cannot be trusted."""
        for spec, first in ((good, BisectResult.GOOD), (bad, BisectResult.BAD)):
            if (second := self.probe(spec, again=True)) is not first:
                return f"{spec.label} was {first}, and its second run says: {second}"
        return next(iter(self._trials.shared.doubts()), None)

    def step(self, good: Spec, bad: Spec) -> Comparison:
        """The verdict on a boundary. Small steps can add up to a slowdown, or to worse code."""
        return self._steps[bad] if self._topic else self._compare(good, bad)

    def _compare(
        self,
        first: Spec,
        second: Spec,
        among: set[str] | None = None,
        issues: Sequence[KnownIssue] = (),
    ) -> Comparison:
        """Compare two envs. Times are measured again, since a reused record's are old."""
        old = self._first if first == self._good else self._records[first]
        new, trials = self._records[second], self._trials
        policy = self._policy if self._topic else replace(self._policy, code=False)
        if first == second or self._topic != speed.TOPIC:
            policy = replace(policy, slowdown=None)

        def judge(rounds: Sequence[TimingRound]) -> Comparison:
            return compare(old, new, trials.require, policy=policy, rounds=rounds, issues=issues)

        timed = timed_on_both(old, new) if policy.slowdown is not None else set()
        if not (timed := timed & among if among else timed):
            return judge(())
        sides = (Retimer(spec, trials.selection, trials.settings) for spec in (first, second))
        return compare_in_rounds(judge, next(sides), next(sides), timed)
