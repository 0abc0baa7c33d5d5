"""`kernelgate bisect`: finds the first release of a toolchain in which a case regresses."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from kernelgate.commands.retiming import Retimer, compare_in_rounds, timed_on_both
from kernelgate.envs import pip
from kernelgate.envs.base_python import likely_python
from kernelgate.envs.claims import claim
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.names import EnvName, parse_env_name
from kernelgate.envs.reuse import RecordCache
from kernelgate.envs.run import run_and_read
from kernelgate.envs.selection import select
from kernelgate.envs.session import RunResult
from kernelgate.envs.settings import Settings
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

FOUND, NO_REGRESSION, UNKNOWN = 0, 1, Verdict.UNKNOWN.value


class _Bisection:
    def __init__(
        self,
        ends: Sequence[EnvName],
        pytest_args: Sequence[str],
        added: Sequence[str],
        settings: Settings,
        pre: bool,
        policy: Policy,
    ) -> None:
        self._selection = select(pytest_args, timed=policy.slowdown is not None)
        self._settings, self._texts, self._policy = settings, added, policy
        self._require = settings.require or Require.COMPILE
        self.shared = SharedFiles(pytest_args, settings)
        #: The topic of the findings that are bisected. None when outcomes are.
        self.topic: str | None = None
        self._added = read_added(added, ParseContext.here(settings.cache))
        self._distribution = ends[0].toolchain.distribution
        self._python = likely_python()
        self.names = _between(ends, pip.releases(self._python, self._distribution, pre=True), pre)
        self.records: dict[int, Record] = {}
        #: The comparison of the good end with each release that was probed.
        self.steps: dict[int, Comparison] = {}

    def run(self, number: int, *, again: bool = False) -> RunResult:
        spec, settings = self._spec(number), self._settings
        path = claim(settings.record_path(spec.file_name))
        cache = RecordCache(settings.cache, reuse=not again)
        record, result = run_and_read(spec, self._selection, settings, path, cache, self.shared)
        self.records[number] = record
        return result

    def compare_ends(self) -> Comparison:
        """Choose to bisect outcomes, else code, else times: each may break in another release."""
        self._good = self.records[0]  # A second run of the good end is compared with this.
        for topic in (None, code.TOPIC, speed.TOPIC):
            self.topic = topic
            ends = self.compare(0, len(self.names) - 1)
            if ends.verdict is Verdict.HOLD:
                break
        return ends

    def compare(self, first: int, second: int, among: set[str] | None = None) -> Comparison:
        """Compare two releases. Times are measured again, since a reused record's are old."""
        old, new = self.records[first] if first else self._good, self.records[second]
        policy = self._policy if self.topic else replace(self._policy, code=False)
        if first == second or self.topic != speed.TOPIC:
            policy = replace(policy, slowdown=None)

        def judge(rounds: Sequence[TimingRound]) -> Comparison:
            return compare(old, new, self._require, policy=policy, rounds=rounds)

        timed = timed_on_both(old, new) if policy.slowdown is not None else set()
        if not (timed := timed & among if among else timed):
            return judge(())
        sides = (Retimer(self._spec(n), self._selection, self._settings) for n in (first, second))
        return compare_in_rounds(judge, next(sides), next(sides), timed)

    def probe(self, number: int, ends: Comparison, *, again: bool = False) -> BisectResult:
        result = self.run(number, again=again)
        regressed = {each.id for each in ends.having(Change.REGRESSION)}
        step = self.steps[number] = self.compare(0, number, regressed)
        status = judge_step(ends, step, self.topic)
        if isinstance(result.failure, pip.NotOffered):
            # This raises if the index is down. Otherwise a dependency of the release is missing.
            pip.releases(self._python, self._distribution, pre=True)
            status = BisectResult.UNUSABLE
        print(f"{self.names[number]}: {status}{' (second run)' if again else ''}")
        return status

    def _spec(self, number: int) -> Spec:
        name = self.names[number]
        return to_spec(Side(str(name), name), name.toolchain, self._added, self._texts)


def bisect(
    ends: tuple[str, str],
    pytest_args: Sequence[str],
    added: Sequence[str],
    settings: Settings,
    issues: Sequence[KnownIssue],
    pre: bool,
    policy: Policy,
) -> int:
    good, bad = names = [parse_env_name(end) for end in ends]
    if (good.toolchain, good.factors) != (bad.toolchain, bad.factors):
        raise InputError(f"{good} and {bad} must differ in their version alone")
    try:
        return _bisect(_Bisection(names, pytest_args, added, settings, pre, policy), issues)
    except EnvFailure as failure:
        print(f"UNKNOWN: {printable(str(failure))}")
        return UNKNOWN


def _bisect(bisection: _Bisection, issues: Sequence[KnownIssue]) -> int:
    names = bisection.names
    bisection.run(0).check_usage(bisection.records[0])
    bisection.run(len(names) - 1)
    ends = bisection.compare_ends()
    ends = replace(ends, doubts=(*ends.doubts, *bisection.shared.doubts()))
    if ends.verdict is not Verdict.HOLD:
        print(f"nothing to bisect: no case is seen to regress from {names[0]} to {names[-1]}\n")
        print(describe(ends, issues))
        return NO_REGRESSION if ends.verdict is Verdict.UPGRADE else UNKNOWN
    regressed = {each.id for each in ends.having(Change.REGRESSION)}
    print(f"{names[0]}: good\n{names[-1]}: bad\nreleases between them: {len(names) - 2}")
    boundary = search(names, lambda number: bisection.probe(number, ends))
    for number, first in ((boundary.good, BisectResult.GOOD), (boundary.bad, BisectResult.BAD)):
        if (second := bisection.probe(number, ends, again=True)) is not first:
            print(f"\nUNKNOWN: {names[number]} was {first}, and its second run says: {second}")
            return UNKNOWN
    if doubts := bisection.shared.doubts():
        print(f"\nUNKNOWN: {printable(doubts[0])}")
        return UNKNOWN
    exit_code = _conclude(names, boundary)
    # Several small steps can add up to a slowdown, or to enough local memory to count.
    step = bisection.steps[boundary.bad]
    step = step if bisection.topic else bisection.compare(boundary.good, boundary.bad)
    print(f"\n{describe(step, issues)}")
    if later := regressed - {each.id for each in step.having(Change.REGRESSION)}:
        print(f"\n{len(later)} of the cases that regress by {names[-1]} do not at this step.")
        print(f"Bisect from {names[boundary.bad]} for those, such as {printable(min(later))}")
    return exit_code


def _conclude(names: Sequence[EnvName], boundary: Boundary) -> int:
    suspects = [names[n] for n, status in boundary.between if status is BisectResult.NO_ANSWER]
    if suspects:
        listed = ", ".join(map(str, [*suspects, names[boundary.bad]]))
        print(f"\nUNKNOWN: some gave no answer, so the first bad release is one of {listed}")
    else:
        print(f"\nfirst bad release: {names[boundary.bad]}")
    print(f"last good release: {names[boundary.good]}")
    for number, status in boundary.between:
        print(f"stepped over: {names[number]} ({status})")
    return UNKNOWN if suspects else FOUND


def _between(ends: Sequence[EnvName], offered: Sequence[Version], pre: bool) -> list[EnvName]:
    """The releases from the good end to the bad one, which may be the older of the two."""
    usable = [version for version in offered if pre or not version.is_prerelease]
    good, bad = (_exact(end, usable, offered) for end in ends)
    if good == bad:
        raise InputError(f"{ends[0]} and {ends[1]} are the same release")
    inside = [version for version in usable if min(good, bad) < version < max(good, bad)]
    versions = [good, *sorted(inside, reverse=bad < good), bad]
    return [replace(ends[0], version=_spelled_out(version)) for version in versions]


def _exact(name: EnvName, usable: Sequence[Version], offered: Sequence[Version]) -> Version:
    series = name.version.release
    in_series = [version for version in usable if version.release[: len(series)] == series]
    if not (in_series if name.is_series else name.version in offered):
        raise InputError(f"{name} is not among the releases on offer, or was yanked")
    return in_series[-1] if name.is_series else name.version


def _spelled_out(version: Version) -> Version:
    """Pad 4.7 to 4.7.0, since in an env name 4.7 means the whole series."""
    short = len(version.release) < 3 and version.base_version == str(version)
    return Version(".".join(map(str, (*version.release, 0, 0)[:3]))) if short else version
