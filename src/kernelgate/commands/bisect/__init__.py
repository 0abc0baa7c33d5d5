"""`kernelgate bisect`: finds the package, and its first release, with which a case regresses."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from kernelgate.commands.bisect import releases
from kernelgate.commands.bisect.mixes import Mixes
from kernelgate.commands.bisect.probes import Probes
from kernelgate.commands.trials import Trials
from kernelgate.envs import pip
from kernelgate.envs.base_python import likely_python
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.pins.model import Dependency
from kernelgate.envs.sides import (
    ParseContext,
    Side,
    read_added,
    read_side,
    read_sides,
    to_spec,
    to_specs,
)
from kernelgate.envs.spec import Spec
from kernelgate.errors import InputError
from kernelgate.gate import Change, Policy, Verdict
from kernelgate.gate.bisection import BisectResult, search, search_packages
from kernelgate.gate.formats.text import describe
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.text import printable

FOUND, NO_REGRESSION, UNKNOWN = 0, 1, Verdict.UNKNOWN.value


@dataclass(frozen=True)
class Answer:
    """The envs on either side of the boundary, and the lines that name it."""

    good: Spec
    bad: Spec
    lines: tuple[str, ...]
    is_sure: bool = True


@dataclass(frozen=True)
class Bisection:
    trials: Trials
    policy: Policy
    issues: Sequence[KnownIssue]
    #: Whether pre-releases between the ends are tried.
    pre: bool

    def run(self, ends: tuple[str, str], added: Sequence[str], toolchain: str | None) -> int:
        """Print the answer, and return the exit code. `added` has the values of `--with`."""
        context = ParseContext.here(self.trials.settings.cache)
        sides = read_sides(ends, context)
        try:
            if any(side.name for side in sides):
                return self._bisect(self._named_envs(sides, added, context), of_releases=True)
            between = self._requirements(sides, added, context)
            every, source = between or sides, self.trials.selection.source
            specs = to_specs(every, [added] * len(every), context, toolchain, source)
            return self._bisect(specs, of_releases=bool(between))
        except EnvFailure as failure:
            _say(f"UNKNOWN: {failure}")
            return UNKNOWN

    def _named_envs(
        self, sides: Sequence[Side], added: Sequence[str], context: ParseContext
    ) -> list[Spec]:
        """The env of each release from the good env name to the bad one."""
        good, bad = (side.name for side in sides)
        if not (good and bad):
            raise InputError("give two env names, or two sets of pins, and not one of each")
        if (good.toolchain, good.factors) != (bad.toolchain, bad.factors):
            raise InputError(f"{good} and {bad} must differ in their version alone")
        pins = read_added(added, context)
        offered = pip.releases(
            likely_python(), good.toolchain.distribution, *pins.install_options, pre=True
        )
        offered = sorted({*offered, *good.toolchain.unlisted})
        names = releases.env_names((good, bad), offered, self.pre)
        return [to_spec(Side(str(name), name), name.toolchain, pins, added) for name in names]

    def _requirements(
        self, sides: Sequence[Side], added: Sequence[str], context: ParseContext
    ) -> list[Side]:
        """The sides and the releases between them, if both are releases of one package."""
        good, bad = (side.pins.find(side.subject or "") for side in sides)
        if not (good and bad and good.version and bad.version and good.name == bad.name):
            return []
        options = read_added(added, context).install_options
        offered = pip.releases(likely_python(), str(good.name), *options, pre=True)
        inside = releases.between(good.version, bad.version, offered, self.pre)
        texts = (str(Dependency(bad.name, f"=={each}", bad.extras)) for each in inside)
        return [sides[0], *(read_side(text, context) for text in texts), sides[1]]

    def _bisect(self, specs: Sequence[Spec], *, of_releases: bool) -> int:
        """`specs` has the two ends and, with `of_releases`, each release between them."""
        good, bad = specs[0], specs[-1]
        probes = Probes(good, bad, self.trials, self.policy, self.issues)
        if (verdict := probes.ends.verdict) is not Verdict.HOLD:
            _say(f"nothing to bisect: no case is seen to regress from {good.label} to {bad.label}")
            print(f"\n{describe(probes.ends, self.issues)}")
            return NO_REGRESSION if verdict is Verdict.UPGRADE else UNKNOWN
        _say(f"{good.label}: good", f"{bad.label}: bad")
        if not of_releases:
            return self._conclude(probes, self._find_package(probes, good, bad))
        answer = _find_release(probes, specs, [spec.label for spec in specs])
        if good.subjects and answer.is_sure:
            answer = self._look_into(probes, answer, good.subjects[0])
        return self._conclude(probes, answer)

    def _look_into(self, probes: Probes, release: Answer, subject: str) -> Answer:
        """Find out whether the first bad release is bad itself, or brings a package that is."""
        mixes = probes.mixes(release.good, release.bad)
        if not (others := [name for name in mixes.packages if name != subject]):
            return release
        moved, suspects = _search_packages(probes, mixes)
        if suspects == [subject]:
            return release
        if len(suspects) > 1:
            listed = "; ".join(mixes.describe(name) for name in others if name in suspects)
            return replace(release, lines=(*release.lines, f"it cannot be told from: {listed}"))
        answer = self._release_of(probes, mixes, moved, suspects[0])
        return replace(answer, lines=(*answer.lines, f"it comes with: {release.bad.label}"))

    def _find_package(self, probes: Probes, good: Spec, bad: Spec) -> Answer:
        if not (mixes := probes.mixes(good, bad)).packages:
            return Answer(good, bad, ("UNKNOWN: both sides have the same packages",), is_sure=False)
        moved, suspects = _search_packages(probes, mixes)
        if len(suspects) == 1:
            return self._release_of(probes, mixes, moved, suspects[0])
        listed = "; ".join(map(mixes.describe, suspects))
        line = f"UNKNOWN: it is among these packages, which give no answer apart: {listed}"
        return Answer(mixes.spec(moved), mixes.spec({*moved, *suspects}), (line,), is_sure=False)

    def _release_of(self, probes: Probes, mixes: Mixes, moved: Set[str], name: str) -> Answer:
        """Find the first bad release of the package `name`, which is bad on top of `moved`."""
        good, bad = mixes.spec(moved), mixes.spec({*moved, name})
        package = f"first bad package: {mixes.describe(name)}"
        if not (versions := mixes.versions(name)):
            return Answer(good, bad, (package,))
        offered = pip.releases(likely_python(), name, *bad.pins.install_options, pre=True)
        inside = releases.between(*versions, offered, self.pre)
        specs = [good, *(mixes.with_release(moved, name, each) for each in inside), bad]
        names = [f"{name}=={each}" for each in (versions[0], *inside, versions[1])]
        answer = _find_release(probes, specs, names)
        return replace(answer, lines=(package, *answer.lines))

    def _conclude(self, probes: Probes, answer: Answer) -> int:
        """Confirm the boundary, then print the answer and the verdict on that one step."""
        if doubt := probes.why_unconfirmed(answer.good, answer.bad):
            _say("", f"UNKNOWN: {doubt}")
            return UNKNOWN
        _say("", *answer.lines, "")
        print(describe(step := probes.step(answer.good, answer.bad), self.issues))
        if later := probes.regressed - {each.id for each in step.having(Change.REGRESSION)}:
            end = probes.ends.candidate.run.env
            _say("", f"{len(later)} of the cases that regress by {end} do not at this step.")
            _say(f"Bisect again with only those, such as {min(later)}")
        return FOUND if answer.is_sure else UNKNOWN


def _search_packages(probes: Probes, mixes: Mixes) -> tuple[frozenset[str], list[str]]:
    _say(f"packages that differ: {'; '.join(map(mixes.describe, mixes.packages))}")
    return search_packages(mixes.packages, lambda moved: probes.probe(mixes.spec(moved)))


def _find_release(probes: Probes, specs: Sequence[Spec], names: Sequence[str]) -> Answer:
    _say(f"releases between {names[0]} and {names[-1]}: {len(specs) - 2}")
    boundary = search(specs, probes.probe)
    suspects = [names[n] for n, status in boundary.between if status is BisectResult.NO_ANSWER]
    listed = ", ".join([*suspects, names[boundary.bad]])
    doubt = f"UNKNOWN: some gave no answer, so the first bad release is one of {listed}"
    lines = (
        doubt if suspects else f"first bad release: {listed}",
        f"last good release: {names[boundary.good]}",
        *(f"stepped over: {names[number]} ({status})" for number, status in boundary.between),
    )
    return Answer(specs[boundary.good], specs[boundary.bad], lines, is_sure=not suspects)


def _say(*lines: str) -> None:
    print("\n".join(map(printable, lines)), flush=True)
