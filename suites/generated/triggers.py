"""The parts of triggers. A trigger says whether a program may meet a known issue.

A trigger errs on the wide side. It is steered round on the versions that its issue is listed for,
and on all of them while no issue has its id.
"""

from collections.abc import Callable, Collection

from kernelgate.fuzz import chains
from kernelgate.fuzz.language import Trigger
from kernelgate.fuzz.program import Node

Test = Callable[[Node], object]


def has(*ops: str, where: Test = lambda node: True) -> Trigger:
    return lambda program: any(map(where, program.body.find(*ops)))


def both(first: Trigger, second: Trigger) -> Trigger:
    return lambda program: first(program) and second(program)


def either(*triggers: Trigger) -> Trigger:
    return lambda program: any(trigger(program) for trigger in triggers)


def casts(sources: Collection[str], targets: Collection[str]) -> Trigger:
    return has("cast", where=lambda node: node.args[0].dtype in sources and node.dtype in targets)


def steps(test: Callable[[chains.Step, str], object]) -> Trigger:
    """`test` takes each step of a chain, and the chain's type."""
    return lambda program: any(
        test(step, node.args[0].dtype)
        for node in program.body.find("chain")
        for step in chains.plan(node, program)
    )


def reduces(ops: Collection[str], types: Collection[str]) -> Trigger:
    return either(
        has("reduce", where=lambda node: node.form in ops and node.args[0].dtype in types),
        steps(lambda step, dtype: step.kind == "reduce" and step.op in ops and dtype in types),
    )


def typed(types: Collection[str]) -> Test:
    return lambda node: node.dtype in types
