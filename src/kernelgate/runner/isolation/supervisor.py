"""Runs cases in a child process, keeps its deadlines, and replaces it after any failure."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import pytest

from kernelgate.case.deadlines import Clock
from kernelgate.machine.gpu_models import SIMULATE
from kernelgate.machine.hardware import VISIBLE, Target
from kernelgate.records import ROOT, Case
from kernelgate.records.model import SESSION, enclosing
from kernelgate.records.outcomes import RED, Outcome, Phase
from kernelgate.runner.isolation import memory, messages
from kernelgate.runner.isolation.attempt import Attempt, flaky, settle
from kernelgate.runner.isolation.fork_server import START_DEADLINE, ForkServer
from kernelgate.runner.isolation.memory_lock import MemoryLock
from kernelgate.runner.isolation.messages import Planned, Uncollected
from kernelgate.runner.isolation.process import Child, Died
from kernelgate.toolchains.watching import HOOKS

#: After these, how a process exits says nothing about how a healthy one would.
_SPOIL_THE_PROCESS = frozenset({Outcome.FAULT, Outcome.HANG, Outcome.CRASH, Outcome.MACHINE_ERROR})


@dataclass
class Collection:
    """What the latest child collected."""

    #: With each item's signature, if items are built on demand.
    ids: dict[str, int | None] = field(default_factory=dict)
    #: Modules or items were put off until they are asked for.
    partial: bool = False
    on_demand: bool = False
    #: Only where the plan is asked for.
    cases: dict[str, Planned] = field(default_factory=dict)
    deselected: tuple[Planned, ...] = ()
    uncollected: dict[str, Uncollected] = field(default_factory=dict)
    warnings: list[messages.Warned] = field(default_factory=list)


class _Fatal(Exception):
    """A scope took the child down with it."""

    def __init__(self, scope: Uncollected) -> None:
        self.scope = scope


class Supervisor:
    def __init__(
        self,
        invocation: messages.Invocation,
        environment: Mapping[str, str],
        deadlines: Mapping[str, float],
        target: Target,
        gpu_arch: str | None,
    ) -> None:
        self._invocation, self._environment = invocation, environment
        self._deadlines, self._default, self._gpu_arch = deadlines, target, gpu_arch
        self._nurseries: dict[Target, ForkServer] = {}
        self._child: Child | None = None
        #: Started ahead for `_target`, once a child has had to be replaced.
        self._spare: Child | None = None
        self._target = target
        self._planned = self._replacing = False
        self._kills = 0
        #: Until the suite turns out to need all of its items collected together.
        self._on_demand = True
        #: The current child has run a case that did not fail, so its exit is worth checking.
        self._has_run = False
        self._exit_checked = self._session_failed = False
        self._last: Planned | None = None
        #: Gets the first failure of a child's pytest session, as the case SESSION.
        self.report_failure: Callable[[Case], None] = lambda case: None
        self._collection: Collection | None = None
        #: Scopes that were fatal twice in a row.
        self.avoided: dict[str, Uncollected] = {}
        #: Scopes that were fatal once.
        self._suspects: dict[str, Uncollected] = {}
        self.root = invocation.cwd
        self.basetemp: str | None = None
        self.workerinput: dict[str, Any] | None = None
        #: Set in each child after its fork.
        self.variables: dict[str, str] = {}
        #: Shared with the machine's other workers, if there are any.
        self.room: MemoryLock | None = None

    def preload(self) -> None:
        """Begin the slow imports, and go on."""
        self._nursery(self._default).start()

    def load_conftests(self) -> Uncollected | None:
        """Try the first conftests in a child, before this process imports them as well."""
        self._start(self._default, collect=False)
        return self.avoided.get(ROOT)

    def take_over(self, trial: "Supervisor") -> None:
        """Go on from another's `load_conftests`, where a conftest may have failed once."""
        self._suspects = trial._suspects
        trial.close()

    def collect(self) -> Collection:
        self._start(self._default, collect=True)
        return self._collection or Collection(uncollected=dict(self.avoided))

    def run(
        self, planned: Planned, following: Planned | None, is_known: Callable[[Case], bool]
    ) -> Attempt:
        """A red case is tried again in a fresh process, unless just that failure was expected."""
        target = Target.choose(planned.arch, self._gpu_arch) if planned.arch else self._default
        self._planned, self._last = True, planned

        def try_again(alone: bool) -> Attempt:
            if alone:
                self.avoided = {k: v for k, v in self.avoided.items() if not memory.ran_out(v.case)}
            turn = self.room and (self.room.alone if alone else self.room.shared)
            with turn(self.rest) if turn else nullcontext():
                return self._attempt(planned, following, target)

        attempt = try_again(alone=False)
        first = attempt.case
        expected = first.outcome is planned.mutant.expects if planned.mutant else is_known(first)
        if first.outcome in RED and not expected:
            rerun = try_again(alone=memory.ran_out(first))
            if memory.ran_out(rerun.case) and not memory.ran_out(first):
                rerun = try_again(alone=True)
            attempt = settle(attempt, rerun)
        attempt.case = replace(
            attempt.case,
            target=attempt.case.target or target.arch,
            mutant=planned.mutant,
            provoked=planned.provoked,
        )
        attempt.subtests = [
            replace(subtest, target=attempt.case.target, provoked=planned.provoked)
            for subtest in attempt.subtests
            if not planned.mutant  # A planted fault is judged as a whole.
        ]
        return attempt

    def rest(self, *, gently: bool = True) -> None:
        """Have no child, and so hold no memory. The next case starts another."""
        self._drop_spare()
        self._dismiss(gently=gently)

    def finish(self) -> None:
        """End the last child, and make sure that the exit of at least one has been checked."""
        if not (self._exit_checked or self._child) and self._last:
            self._start(self._target, collect=True, cases=[self._last])
        if self._child and not (self._exit_checked or self._has_run):
            self._check_exit(self._child)
        self.rest()

    def close(self) -> None:
        try:
            self.rest(gently=False)
        finally:
            while self._nurseries:
                self._nurseries.popitem()[1].close()

    def _attempt(self, planned: Planned, following: Planned | None, target: Target) -> Attempt:
        attempt = Attempt(Case(planned.nodeid, Outcome.NOT_RUN))
        clock = None
        attached: dict[str, Any] = {}
        try:
            clock = self._hand_over(planned, following, target, attempt)
            while clock and self._child:
                match self._child.receive(clock):
                    case messages.Found(case):
                        attempt.found(case)
                    case messages.FoundSubtest(case):
                        attempt.found_subtest(case)
                    case messages.SettingUp():
                        attempt.begin_try()
                    case messages.Attached(fields):
                        attached |= fields
                    case messages.Reported(data):
                        attempt.reports.append(data)
                    case messages.Warned() as warning:
                        attempt.warnings.append(warning)
                    case messages.Finished():
                        break
        except Died as death:
            attempt.found(death.case)
        attempt.case = replace(attempt.case, seconds=clock.seconds() if clock else {}, **attached)
        attempt.note_retry()
        failed = clock is not None and (attempt.case.outcome in RED or bool(attempt.retried))
        if clock and self._child:
            self._note_health(self._child, attempt.case, planned)
        self._replacing |= failed
        if self._replacing and self._quick and not self._spare and not self._invocation.launcher:
            self._spare = self._fork(target)
        if failed:
            attempt.case = memory.after_kills(attempt.case, self._kills)
            self._dismiss()
        return attempt

    def _note_health(self, child: Child, case: Case, planned: Planned) -> None:
        """After a case: report a failure of the session, and settle whether to check the exit."""
        planted = planned.mutant is not None and case.outcome in RED
        if child.failure and not planted and case.outcome is not Outcome.MACHINE_ERROR:
            self._fail_session(Case(SESSION, Outcome.ERROR, message=child.failure))
        if planted or case.outcome in _SPOIL_THE_PROCESS:
            self._has_run = False
        elif case.outcome not in RED:
            self._has_run = True

    def _check_exit(self, child: Child) -> None:
        self._exit_checked = True
        if death := child.exit(self._deadlines):
            self._fail_session(replace(death, id=SESSION))
        elif child.failure and self._has_run:  # A hook may well object to a session with no case.
            self._fail_session(Case(SESSION, Outcome.ERROR, message=child.failure))

    def _fail_session(self, case: Case) -> None:
        if not self._session_failed:
            self._session_failed = self._exit_checked = True
            self.report_failure(case)

    @property
    def _quick(self) -> bool:
        """A child may start early, and import no more than its cases need."""
        return self._planned and self._invocation.independent

    def _hand_over(
        self, planned: Planned, following: Planned | None, target: Target, attempt: Attempt
    ) -> Clock | None:
        """Get a child to start the case. A death before that is not the case's doing."""
        request = messages.RunCase(planned.nodeid, following.nodeid if following else None)
        for last_chance in (False, True):
            self._start(target, collect=True, cases=list(filter(None, (planned, following))))
            if not (self._child and self._collection and planned.nodeid in self._collection.ids):
                attempt.found(self._why_missing(planned.nodeid))
                return None
            self._child.send(request)
            try:
                self._child.receive(Clock(self._deadlines, Phase.LAUNCH))
                break
            except Died:
                if last_chance:
                    raise
        return Clock({**self._deadlines, **planned.deadlines}, Phase.LAUNCH)

    def _why_missing(self, nodeid: str) -> Case:
        scopes = self._collection.uncollected if self._collection else self.avoided
        for scope in enclosing(nodeid):
            if scope in scopes and scopes[scope].case.outcome is not Outcome.FLAKY:
                return replace(scopes[scope].case, scope=False)
        message = "a new process did not collect this case: ids must be the same in every process"
        return Case(nodeid, Outcome.ERROR, message=message)

    def _dismiss(self, *, gently: bool = True) -> None:
        child, self._child, self._collection = self._child, None, None
        if child and child.alive and gently and self._has_run and not self._session_failed:
            self._check_exit(child)
        elif child:
            child.stop(self._deadlines[Phase.LAUNCH] if gently else 0)
        self._has_run = False

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.stop(0)

    def _start(self, target: Target, *, collect: bool, cases: Sequence[Planned] = ()) -> None:
        """Have a child for `target`, stepping around the scopes that kill it."""
        if self._child and not (self._child.alive and target == self._target):
            self._dismiss()
        if target != self._target:
            self._drop_spare()
        while ROOT not in self.avoided:
            try:
                if not self._child:
                    self._boot(target)
                if collect and not self._collection:
                    self._collect()
                for case in cases:
                    self._load(case.nodeid)
                if cases and not self._is_as_planned(cases[0]):
                    self._on_demand = False
                    self._dismiss()
                    continue
                if cases:
                    self._suspects.clear()
                return
            except _Fatal as fatal:
                self._dismiss(gently=False)
                if self._builds_on_demand and fatal.scope.case.id == ROOT:
                    self._on_demand = False  # A hook may have failed for want of the other items.
                    continue
                scope = fatal.scope.case.id
                if scope in self.avoided:  # Some hook runs its code all the same.
                    self.avoided[ROOT] = replace(
                        fatal.scope, case=replace(fatal.scope.case, id=ROOT)
                    )
                elif self._suspects.pop(scope, None):
                    self.avoided[scope] = fatal.scope
                else:
                    self._suspects[scope] = fatal.scope

    @property
    def _builds_on_demand(self) -> bool:
        return self._replacing and self._on_demand

    def _is_as_planned(self, case: Planned) -> bool:
        """False if the item that was built on demand is missing, or differs from the plan's."""
        collection = self._collection
        if not (collection and collection.on_demand):
            return True
        if case.nodeid not in collection.ids:
            return any(scope in collection.uncollected for scope in enclosing(case.nodeid))
        return collection.ids[case.nodeid] == case.signature

    def _nursery(self, target: Target) -> ForkServer:
        if target not in self._nurseries:
            environment = dict(self._environment)
            for hooks in HOOKS:
                environment |= hooks.target_environment(target)
            if not target.runs:
                environment[VISIBLE] = ""  # Build as a machine without a GPU would.
                environment[SIMULATE] = target.arch
            self._nurseries[target] = ForkServer(self._invocation, environment)
        return self._nurseries[target]

    def _fork(self, target: Target) -> Child:
        opens_gpu = self._quick and target.runs and target.capability > 0
        variables = self.variables if target.runs else {}
        return Child(self._nursery(target), variables, opens_gpu)

    def _boot(self, target: Target) -> None:
        self._child, self._spare, self._target = self._spare or self._fork(target), None, target
        self._kills = memory.kills()
        configured = self._import(Collection(), START_DEADLINE)
        assert isinstance(configured, messages.Configured)
        self.root = configured.root

    def _collect(self) -> None:
        assert self._child
        avoid = frozenset(self.avoided)
        request = messages.Collect(self._target, avoid, self.basetemp, self.workerinput)
        lazily, on_demand = self._quick, self._builds_on_demand
        self._child.send(
            replace(request, planned=self._planned, lazily=lazily, on_demand=on_demand)
        )
        collection = Collection(
            partial=lazily or on_demand, on_demand=on_demand, uncollected={**self.avoided}
        )
        collected = self._import(collection, self._deadlines[Phase.IMPORT])
        assert isinstance(collected, messages.Collected)
        collection.cases = {planned.nodeid: planned for planned in collected.cases}
        collection.ids, collection.deselected = dict(collected.ids), collected.deselected
        self._collection = collection
        if self._quick:  # Its modules are yet to be tried.
            return
        for scope, suspect in self._suspects.items():
            if not memory.ran_out(suspect.case):
                case = replace(flaky(suspect.case, Outcome.PASSED), scope=False)
                collection.uncollected.setdefault(scope, Uncollected(case, case.message))
        self._suspects.clear()

    def _load(self, nodeid: str) -> None:
        collection = self._collection
        assert self._child
        assert collection
        if collection.partial and nodeid not in collection.ids:
            self._child.send(messages.Load(nodeid))
            collected = self._import(collection, self._deadlines[Phase.IMPORT])
            assert isinstance(collected, messages.Collected)
            collection.ids.update(collected.ids)

    def _import(self, collection: Collection, first_deadline: float) -> object:
        """Follow the child through its imports, each with its own deadline, to the next stop."""
        assert self._child
        scope, clock = ROOT, Clock({Phase.IMPORT: first_deadline}, Phase.IMPORT)
        while True:
            try:
                message = self._child.receive(clock)
            except Died as death:
                case = replace(death.case, id=scope, scope=True)
                raise _Fatal(Uncollected(case, case.message)) from None
            match message:
                case messages.Importing(scope):
                    clock = Clock(self._deadlines, Phase.IMPORT)
                case messages.Refused(text) if self._builds_on_demand:
                    raise _Fatal(Uncollected(Case(ROOT, Outcome.ERROR), text))
                case messages.Refused(text):
                    raise pytest.UsageError(text)
                case Uncollected(fatal=True):
                    raise _Fatal(message)
                case Uncollected(case):
                    collection.uncollected[case.id] = message
                case messages.Warned():
                    collection.warnings.append(message)
                case _:
                    return message
