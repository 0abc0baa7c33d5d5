"""`kernelgate bisect`."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from kernelgate.commands.retiming import Retimer, settle, timed_on_both
from kernelgate.commands.running import check_usage, run_and_read, select
from kernelgate.envs import pip
from kernelgate.envs.base_python import likely_base_python
from kernelgate.envs.claims import claim
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.names import EnvName, parse_env_name
from kernelgate.envs.run import Ran, Settings, file_name
from kernelgate.envs.shared_files import SharedFiles
from kernelgate.envs.sides import ParseContext, Side, read_added, to_spec
from kernelgate.envs.spec import Spec
from kernelgate.errors import InputError
from kernelgate.gate import Change, Comparison, Policy, Verdict, compare
from kernelgate.gate.bisection import BisectResult, Boundary, judge_step, search
from kernelgate.gate.finding import TimingRound
from kernelgate.gate.formats.text import describe
from kernelgate.gate.rules import code, speed
from kernelgate.records import Record
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.outcomes import Require
from kernelgate.records.text import printable

FOUND, NO_REGRESSION, UNSETTLED = 0, 1, Verdict.UNKNOWN.value


class _Bisection:
    def __init__(
        self,
        ends: Sequence[EnvName],
        pytest_args: Sequence[str],
        added: Sequence[str],
        settings: Settings,
        *,
        pre: bool,
        policy: Policy,
    ) -> None:
        self._selection = select(pytest_args, timed=policy.slowdown is not None)
        self._settings, self._texts, self._policy = settings, added, policy
        self._require = settings.require or Require.COMPILE
        self.shared = SharedFiles(pytest_args, settings)
        #: What is being looked for, if not an outcome.
        self.topic: str | None = None
        self._added = read_added(added, ParseContext.here(settings.shared))
        self._distribution = ends[0].toolchain.distribution
        host = likely_base_python()
        self._python = host.python if host else sys.executable
        self.names = _between(ends, pip.releases(self._python, self._distribution, pre=True), pre)
        self.records: dict[int, Record] = {}
        #: From the good end to each release that was probed.
        self.steps: dict[int, Comparison] = {}

    def run(self, number: int, *, again: bool = False) -> tuple[Record, Ran]:
        spec = self._spec(number)
        path = claim(self._settings.results / f"{file_name(spec.label)}.jsonl")
        record, ran = run_and_read(
            spec, self._selection, self._settings, path, recall=not again, shared=self.shared
        )
        self.records[number] = record
        return record, ran

    def compare_ends(self) -> Comparison:
        """Outcomes come first, then code, then times: each may have its own first bad release."""
        self._good = self.records[0]  # Its second run is held against this one.
        for topic in (None, code.TOPIC, speed.TOPIC):
            self.topic = topic
            ends = self.compare(0, len(self.names) - 1)
            if ends.verdict is Verdict.HOLD:
                break
        return ends

    def compare(self, first: int, second: int, among: set[str] | None = None) -> Comparison:
        """A reused record's times are old, so all that matter are taken in turn."""
        old, new = self.records[first] if first else self._good, self.records[second]
        policy = self._policy if self.topic else replace(self._policy, code=False)
        if first == second or self.topic != speed.TOPIC:
            policy = replace(policy, slowdown=None)

        def given(rounds: Sequence[TimingRound]) -> Comparison:
            return compare(old, new, self._require, policy=policy, rounds=rounds)

        timed = timed_on_both(old, new) if policy.slowdown is not None else set()
        if not (timed := timed & among if among else timed):
            return given(())
        sides = (Retimer(self._spec(n), self._selection, self._settings) for n in (first, second))
        return settle(given, next(sides), next(sides), timed)

    def probe(self, number: int, ends: Comparison, *, again: bool = False) -> BisectResult:
        ran = self.run(number, again=again)[1]
        regressed = {each.id for each in ends.having(Change.REGRESSION)}
        step = self.steps[number] = self.compare(0, number, regressed)
        finding = judge_step(ends, step, self.topic)
        if isinstance(ran.failure, pip.NotOffered):
            # The index answers, or this raises. So it is the release that lacks a dependency.
            pip.releases(self._python, self._distribution, pre=True)
            finding = BisectResult.UNUSABLE
        print(f"{self.names[number]}: {finding}{' (second run)' if again else ''}", flush=True)
        return finding

    def _spec(self, number: int) -> Spec:
        name = self.names[number]
        return to_spec(Side(str(name), name), name.toolchain, self._added, self._texts)


def bisect(
    ends: tuple[str, str],
    pytest_args: Sequence[str],
    added: Sequence[str],
    settings: Settings,
    issues: Sequence[KnownIssue],
    *,
    pre: bool = False,
    policy: Policy | None = None,
) -> int:
    good, bad = names = [parse_env_name(end) for end in ends]
    if (good.toolchain, good.factors) != (bad.toolchain, bad.factors):
        raise InputError(f"{good} and {bad} must differ in their version alone")
    try:
        bisection = _Bisection(
            names, pytest_args, added, settings, pre=pre, policy=policy or Policy()
        )
        return _bisect(bisection, issues)
    except EnvFailure as failure:
        print(f"UNKNOWN: {printable(str(failure))}")
        return UNSETTLED


def _bisect(bisection: _Bisection, issues: Sequence[KnownIssue]) -> int:
    names = bisection.names
    good, ran = bisection.run(0)
    check_usage(good, ran)
    bisection.run(len(names) - 1)
    ends = bisection.compare_ends()
    ends = replace(ends, doubts=(*ends.doubts, *bisection.shared.doubts()))
    if ends.verdict is not Verdict.HOLD:
        print(f"nothing to bisect: no case is seen to regress from {names[0]} to {names[-1]}\n")
        print(describe(ends, issues))
        return NO_REGRESSION if ends.verdict is Verdict.UPGRADE else UNSETTLED
    regressed = {each.id for each in ends.having(Change.REGRESSION)}
    print(
        f"{names[0]}: good\n{names[-1]}: bad\nreleases between them: {len(names) - 2}", flush=True
    )
    boundary = search(names, lambda number: bisection.probe(number, ends))
    for number, first in ((boundary.good, BisectResult.GOOD), (boundary.bad, BisectResult.BAD)):
        if (second := bisection.probe(number, ends, again=True)) is not first:
            print(f"\nUNKNOWN: {names[number]} was {first}, and its second run says: {second}")
            return UNSETTLED
    if doubts := bisection.shared.doubts():
        print(f"\nUNKNOWN: {printable(doubts[0])}")
        return UNSETTLED
    exit_code = _conclude(names, boundary)
    # Several small steps can add up to a slowdown, or to enough local memory to count.
    step = (
        bisection.steps[boundary.bad]
        if bisection.topic
        else bisection.compare(boundary.good, boundary.bad)
    )
    print(f"\n{describe(step, issues)}")
    if later := regressed - {each.id for each in step.having(Change.REGRESSION)}:
        print(f"\n{len(later)} of the cases that regress by {names[-1]} do not at this step.")
        print(f"Bisect from {names[boundary.bad]} for those, such as {printable(min(later))}")
    return exit_code


def _conclude(names: Sequence[EnvName], boundary: Boundary) -> int:
    suspects = [names[n] for n, finding in boundary.between if finding is BisectResult.NO_ANSWER]
    if suspects:
        listed = ", ".join(map(str, [*suspects, names[boundary.bad]]))
        print(f"\nUNKNOWN: some gave no answer, so the first bad release is one of {listed}")
    else:
        print(f"\nfirst bad release: {names[boundary.bad]}")
    print(f"last good release: {names[boundary.good]}")
    for number, finding in boundary.between:
        print(f"stepped over: {names[number]} ({finding})")
    return UNSETTLED if suspects else FOUND


def _between(ends: Sequence[EnvName], offered: Sequence[Version], pre: bool) -> list[EnvName]:
    """From the good end to the bad one, which may be the older."""
    usable = [version for version in offered if pre or not version.is_prerelease]
    good, bad = (_exact(end, usable, offered) for end in ends)
    if good == bad:
        raise InputError(f"{ends[0]} and {ends[1]} are the same release")
    inside = [version for version in usable if min(good, bad) < version < max(good, bad)]
    versions = [good, *sorted(inside, reverse=bad < good), bad]
    return [replace(ends[0], version=_spelled_out(version)) for version in versions]


def _exact(name: EnvName, usable: Sequence[Version], offered: Sequence[Version]) -> Version:
    series = name.version.release
    if name.is_series:
        fitting = [version for version in usable if version.release[: len(series)] == series]
    else:
        fitting = [version for version in offered if version == name.version]
    if not fitting:
        raise InputError(f"{name} is not among the releases on offer, or was yanked")
    return name.version if not name.is_series else fitting[-1]


def _spelled_out(version: Version) -> Version:
    """As an env name, a release numbered 4.7 would stand for the whole series."""
    short = len(version.release) < 3 and version.base_version == str(version)
    return Version(".".join(map(str, (*version.release, 0, 0)[:3]))) if short else version
