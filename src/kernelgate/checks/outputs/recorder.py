"""Observes the launches of one case, and holds an autotuner's configurations against each other."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from kernelgate.case import Wrapper, hooks
from kernelgate.checks.memory.plugin import poison_shared_memory
from kernelgate.checks.outputs import operands
from kernelgate.checks.outputs.observing import Copies, Observation, can_be_undone, own_work
from kernelgate.checks.plain import launches, tuners
from kernelgate.records.agreement import Agreement, judge
from kernelgate.records.outputs import Observed, Outputs


@dataclass(frozen=True)
class _Trial:
    """A launch that other configurations of its tuner are held against."""

    observed: Observed
    layout: list[object]
    initial_outputs: Copies


class Recorder:
    def __init__(self, *, repeat: bool, hold_configurations: bool) -> None:
        self._repeat, self._hold = repeat, hold_configurations
        self._launches: list[Observed] = []
        self._unread = 0
        #: The launches of the configurations that `try_configurations` is running.
        self._trials: list[Observed] | None = None
        self._seen: set[tuple[hooks.Kernel | None, str]] = set()
        #: Why two configurations of one kernel cannot both be right.
        self.disagreement: str | None = None

    @property
    def outputs(self) -> Outputs:
        return Outputs(tuple(self._launches), self._unread, launches.passed_over())

    def launch(self, launch: hooks.Launch) -> Wrapper:
        """A wrapper of `kernel_launch`."""
        __tracebackhide__ = True
        tuner, named = tuners.configuration()
        if self._hold and tuner and named and self._trials is None:
            self._hold_against_first(launch, tuner, named)
        if not (observation := self._begin(launch)):
            self._unread += 1
            return (yield)
        result = yield
        observed = self._finish(observation, launch, result, named)
        is_new = (seen := (launch.kernel, observed.inputs)) not in self._seen
        self._keep(observed, is_new_kernel=is_new and not named)
        if self._trials is not None:
            self._trials.append(observed)
        elif is_new:
            self._seen.add(seen)
        else:
            launches.enough_of(launch)
        if tuner and "first" not in tuner.state and (initial := observation.initial_outputs()):
            tuner.state["first"] = _Trial(observed, observation.given.layout, initial)
        return result

    def try_configurations(
        self, arguments: object, trials: Iterable[tuple[str, Callable[[], object]]]
    ) -> None:
        """Launch each configuration on these arguments, and then put back what they held."""
        __tracebackhide__ = True
        if not self._hold or self._trials is not None:
            return
        with own_work():
            given = operands.read(arguments)
            if not (given.buffers and can_be_undone(given)):
                return
            copies = Copies(given.buffers)
        found: list[Observed] = []
        self._trials = found
        try:
            for name, run in trials:
                with hooks.configured(name):
                    run()
                with own_work():
                    copies.restore(given.buffers)
        finally:
            self._trials = None
        for other in found[1:]:
            self._compare(found[0], other)

    def _hold_against_first(self, launch: hooks.Launch, tuner: tuners.Call, name: str) -> None:
        """A tuner's outputs hold the last configuration's results, so they are reset first."""
        __tracebackhide__ = True
        first: _Trial | None = tuner.state.get("first")
        if not first or name in tuner.state:
            return
        tuner.state[name] = True
        if name in first.observed.configurations:
            return
        with own_work():
            given = _operands(launch)
            if given.layout != first.layout or not can_be_undone(given):
                return
            copies = Copies(given.buffers)
            first.initial_outputs.restore(given.buffers)
        try:
            if observation := self._begin(launch):
                observed = self._finish(observation, launch, _again(launch), name)
                self._keep(observed)
                self._compare(first.observed, observed)
        finally:
            with own_work():
                copies.restore(given.buffers)

    def _begin(self, launch: hooks.Launch) -> Observation | None:
        assert launch.kernel
        try:
            with own_work():
                given = _operands(launch)
                if given.is_whole and given.buffers:
                    return Observation(launch.kernel, given, repeat=self._repeat)
        except RuntimeError as error:
            if "out of memory" not in str(error):
                raise
        return None

    def _finish(
        self, observation: Observation, launch: hooks.Launch, result: object, configuration: str
    ) -> Observed:
        __tracebackhide__ = True
        when = "right after a launch"
        try:
            with own_work():
                observation.finish(result)
            when = "in kernelgate's repeat of a launch"
            observation.repeat(functools.partial(_again, launch))
        except RuntimeError as error:
            error.add_note(f"This was seen {when} of {observation.observed.kernel}.")
            raise
        return replace(observation.observed, configurations=(configuration,) * bool(configuration))

    def _keep(self, new: Observed, *, is_new_kernel: bool = False) -> None:
        """Launches with equal inputs and outputs share one entry."""
        for index, old in enumerate(self._launches):
            are_alike = bool(old.configurations) == bool(new.configurations)
            if (
                are_alike
                and replace(new, configurations=old.configurations, kernels=old.kernels) == old
            ):
                names = tuple(dict.fromkeys(old.configurations + new.configurations))
                self._launches[index] = replace(
                    old, configurations=names, kernels=old.kernels + is_new_kernel
                )
                return
        self._launches.append(new)

    def _compare(self, first: Observed, other: Observed) -> None:
        if (first.kernel, first.inputs) == (other.kernel, other.inputs) and not self.disagreement:
            judgement = judge(first, other, as_configurations=True)
            if judgement.agreement is Agreement.DIFFERENT:
                self.disagreement = (
                    f"two configurations of {first.kernel} disagree: {judgement.text}\n"
                    f"first: {first.configurations[0]}\nother: {other.configurations[0]}"
                )


def _operands(launch: hooks.Launch) -> operands.Operands:
    assert launch.kernel
    assert launch.kernel.operands
    return operands.read(launch.kernel.operands(*launch.args, **launch.kwargs))


def _again(launch: hooks.Launch) -> Any:
    __tracebackhide__ = True
    poison_shared_memory()
    return launch.function(*launch.args, **launch.kwargs)
