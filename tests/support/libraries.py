"""Made-up libraries and their records. The cases come from `support.stages`."""

from kernelgate.gate.library_stages import join
from kernelgate.records import Run
from kernelgate.records.libraries import Blame, Library, TracedCause
from kernelgate.records.library_records import LibraryRecord
from kernelgate.records.outcomes import Outcome
from support.records import record
from support.stages import DSL

OFFERED = ("4.7.0", "4.7.1", "4.8.0", "4.9.0")


def library(*traced):
    return Library("lib", DSL, ("tests",), cause=traced)


def cause(message, blame="library", outcome="error", **fields):
    fields = {"versions": "==1.0", "releases": ">=4"} | fields
    return TracedCause(
        f"About {message}", Blame(blame), "Why.", Outcome(outcome), message, **fields
    )


def library_record(compiled=None, *ran, release="4.7.1", declares=">=4.7", **run):
    """`compiled` has the cases of the run without a GPU, and `ran` those of each run on one."""
    env = f"{DSL}-{release}"
    start = LibraryRecord("lib", "1.0", DSL, release, env, declares, OFFERED, "0", (Run(env),))
    first = None if compiled is None else record(*compiled, version=release, arch=None, **run)
    return join(start, first, [record(*cases, version=release, **run) for cases in ran])
