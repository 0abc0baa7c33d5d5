"""Starts and replaces child processes, so that one is ready whenever a case is to run."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from kernelgate.machine.gpu_models import SIMULATE
from kernelgate.machine.hardware import Target, gpu_environment
from kernelgate.records import ROOT, Case
from kernelgate.records.outcomes import Outcome
from kernelgate.runner.isolation import messages, out_of_memory
from kernelgate.runner.isolation.attempt import flaky
from kernelgate.runner.isolation.collection import Collection, FatalScope
from kernelgate.runner.isolation.exit_check import ExitCheck
from kernelgate.runner.isolation.fork_server import START_DEADLINE, ForkServer
from kernelgate.runner.isolation.messages import Planned, Uncollected
from kernelgate.runner.isolation.process import Child
from kernelgate.toolchains.watching import HOOKS

#: A library keeps each kernel that it has compiled, and the CuTe DSL's take some 10 MB each.
_MOST_GROWTH = 2 * 2**30


class ChildManager:
    """Creating it starts the fork server's slow imports, and does not wait for them."""

    def __init__(
        self,
        invocation: messages.Invocation,
        deadlines: Mapping[str, float],
        target: Target,
        report_failure: Callable[[Case], None],
    ) -> None:
        self._invocation, self._environment = invocation, dict(os.environ)
        self.deadlines, self.exit_check = deadlines, ExitCheck(deadlines, report_failure)
        self.child: Child | None = None
        self.root = invocation.cwd
        self.basetemp: str | None = None
        self.workerinput: dict[str, Any] | None = None
        #: Set in each child after its fork.
        self.variables: dict[str, str] = {}
        self._special: dict[str, str] = {}
        #: Scopes that were fatal once, and those that were fatal twice in a row.
        self.suspects: dict[str, Uncollected] = {}
        self.avoided: dict[str, Uncollected] = {}
        self._target = target
        self._fork_servers: dict[Target, ForkServer] = {}
        self._collection: Collection | None = None
        #: The next child for `_target`, started early once a case has failed.
        self._spare: Child | None = None
        #: The last case that was asked for. None until the plan is known.
        self._last: Planned | None = None
        self._has_failure = self._has_grown = False
        #: False once the suite turns out to need all of its items collected together.
        self._allows_on_demand = True
        self._fork_server().start()

    def load_conftests(self) -> Uncollected | None:
        """Try the first conftests in a child, before this process imports them as well."""
        self._start(collect=False)
        return self.avoided.get(ROOT)

    def collect(self) -> Collection:
        return self._start()

    def prepare(self, target: Target, cases: Sequence[Planned]) -> Collection:
        """Have a child that builds for `target`, and has collected these cases if it can."""
        self._last = cases[0]
        if target != self._target:
            self.end_child()
            self._end_spare()
            self._target = target
        return self._start(cases)

    def after_case(self, *, failed: bool) -> None:
        self._has_failure |= failed
        if (
            self._has_failure
            and self._independent
            and not (self._spare or self._invocation.launcher)
        ):
            self._spare = self._fork()

    def is_too_large(self) -> bool:
        """Whether to replace a child on a simulated GPU, whose kernels have filled its memory."""
        simulates = self._invocation.simulates and not self._target.runs
        child = self.child
        too_large = bool(simulates and child and child.healthy and child.growth() > _MOST_GROWTH)
        self._has_grown |= too_large
        return too_large

    def end_child(self, *, kill: bool = False, last: bool = False) -> None:
        child, self.child, self._collection = self.child, None, None
        if child and kill:
            child.stop(0)
        elif child:
            self.exit_check.end(child, last=last)

    def free_memory(self, *, kill: bool = False) -> None:
        """End every child. The next case starts another."""
        self._end_spare()
        self.end_child(kill=kill)

    @contextmanager
    def having(self, variable: str, value: str) -> Iterator[None]:
        """The block's cases run in children of their own, which have this variable."""
        self.free_memory()
        self._special = {variable: value}
        try:
            yield
        finally:
            self._special = {}
            self.free_memory()

    def finish(self) -> None:
        """End the last child, and make sure that the exit of at least one has been checked."""
        if not (self.exit_check.done or self.child) and self._last:
            self._start([self._last])
        self._end_spare()
        self.end_child(last=True)

    def close(self) -> None:
        try:
            self.free_memory(kill=True)
        finally:
            while self._fork_servers:
                self._fork_servers.popitem()[1].close()

    @property
    def _independent(self) -> bool:
        """Whether a child may start early, and import only the modules of its own cases."""
        return self._last is not None and self._invocation.independent

    @property
    def _on_demand(self) -> bool:
        return (self._has_failure or self._has_grown) and self._allows_on_demand

    def _end_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.stop(0)

    def _start(self, cases: Sequence[Planned] = (), *, collect: bool = True) -> Collection:
        """Start children until one survives, avoiding the scopes that kill them."""
        if self.child and not self.child.alive:
            self.end_child()
        while ROOT not in self.avoided:
            try:
                child = self.child or self._boot()
                if not collect:
                    break
                collection = self._collection or self._collect(child)
                for case in cases if self._independent or collection.on_demand else ():
                    if case.nodeid not in collection.ids:
                        child.send(messages.Load(case.nodeid))
                        collection.follow(child, self.deadlines)
            except FatalScope as fatal:
                self.end_child(kill=True)
                self._blame(fatal.scope)
                continue
            if not cases or collection.is_as_planned(cases[0]):
                self.suspects.clear()
                return collection
            self._allows_on_demand = False
            self.end_child()
        return Collection(uncollected=dict(self.avoided))

    def _blame(self, fatal: Uncollected) -> None:
        scope = fatal.case.id
        if self._on_demand and scope == ROOT:
            self._allows_on_demand = False  # A hook may have failed because items were missing.
        elif scope in self.avoided:  # Some hook runs its code all the same.
            self.avoided[ROOT] = replace(fatal, case=replace(fatal.case, id=ROOT))
        elif self.suspects.pop(scope, None):
            self.avoided[scope] = fatal
        else:
            self.suspects[scope] = fatal

    def _fork_server(self) -> ForkServer:
        if (target := self._target) not in self._fork_servers:
            environment = dict(self._environment)
            for hooks in HOOKS:
                environment |= hooks.target_environment(target)
            environment |= gpu_environment(target)
            environment.pop(SIMULATE, None)
            if self._invocation.simulates and not target.runs:
                environment[SIMULATE] = target.arch
            self._fork_servers[target] = ForkServer(self._invocation, environment)
        return self._fork_servers[target]

    def _fork(self) -> Child:
        opens_gpu = self._independent and self._target.runs and self._target.capability > 0
        variables = (self.variables if self._target.runs else {}) | self._special
        return Child(self._fork_server(), variables, opens_gpu)

    def _boot(self) -> Child:
        child = self.child = self._spare or self._fork()
        self._spare, child.oom_kills_before = None, out_of_memory.kills()
        configured = Collection(self._on_demand).follow(child, self.deadlines, START_DEADLINE)
        assert isinstance(configured, messages.Configured)
        self.root = configured.root
        return child

    def _collect(self, child: Child) -> Collection:
        request = messages.Collect(
            self._target,
            frozenset(self.avoided),
            self.basetemp,
            self.workerinput,
            has_plan=self._last is not None,
            defer_modules=self._independent,
            on_demand=self._on_demand,
        )
        child.send(request)
        self._collection = collection = Collection(self._on_demand, dict(self.avoided))
        collection.follow(child, self.deadlines)
        if not self._independent:  # Every suspect has now been imported, and did no harm.
            for scope, suspect in self.suspects.items():
                if not out_of_memory.caused(suspect.case):
                    case = replace(flaky(suspect.case, Outcome.PASSED), scope=False)
                    collection.uncollected.setdefault(scope, Uncollected(case, case.message))
            self.suspects.clear()
        return collection
