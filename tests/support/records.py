"""Made-up records, for the functions that only read them."""

from contextlib import closing
from dataclasses import replace

from kernelgate.records import Case, Identity, Record, RecordWriter, Run
from kernelgate.records.model import PlanLine, Usage
from kernelgate.records.outcomes import EVIDENCE, Outcome


def case(case_id, outcome, **fields):
    """Unless `toolchains` says otherwise, a good case has built a kernel, and a pass has run it."""
    usage = Usage(("00000000",), launched=outcome == Outcome.PASSED)
    toolchains = {"cutlass-dsl": usage} if outcome in EVIDENCE else None
    return Case(
        case_id, Outcome(outcome), **{"target": "sm_90a", "toolchains": toolchains} | fields
    )


def record(*cases, version="4.7.1", **run):
    toolchain = Identity("cutlass-dsl", version, "cu12")
    on_hopper = Run(f"cutlass-dsl-{version}", toolchain=toolchain, arch="sm_90a", target="sm_90a")
    return Record(replace(on_hopper, **run), {each.id: each for each in cases})


def save(made_up, path):
    with closing(RecordWriter(path, made_up.run)) as writer:
        writer.plan(PlanLine(tuple(made_up.results), {c.id: c.mutant for c in made_up.mutants}))
        for each in made_up.results.values():
            if each.outcome is not Outcome.NOT_RUN:
                writer.add(each)
    return path
