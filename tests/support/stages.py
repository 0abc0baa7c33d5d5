"""Made-up records of a gate's two stages. A kernel is a letter, and maybe a number: `a`, `a2`."""

from dataclasses import replace

from kernelgate.records.model import KernelFacts, Simulation, Usage
from support.records import case, record

DSL = "cutlass-dsl"


def digest(kernel):
    return kernel.encode().hex().ljust(32, "0")


def simulated(name, kernels="", outcome="compiled", *, idle="", seconds=0.0, **notes):
    """A case that called these kernels without a GPU, and only built those that are `idle`."""
    called, unused = kernels.split(), idle.split()
    every = called + unused
    usage = Usage(tuple(map(digest, every)), skipped=bool(called))
    usage = replace(usage, idle=tuple(map(digest, unused))) if called else usage
    return case(
        f"t.py::{name}",
        outcome,
        toolchains={DSL: usage} if every else None,
        code=tuple(KernelFacts(f"kernel_{each[0]}", digest=digest(each)) for each in every),
        seconds={"launch": seconds},
        simulation=Simulation(**notes) if notes else None,
    )


def real(name, kernels="", outcome="passed"):
    usage = Usage(tuple(map(digest, kernels.split())), launched=True)
    return replace(simulated(name, kernels, outcome), toolchains={DSL: usage} if kernels else None)


def sides(old, new, *, gpu=False, **run):
    """The baseline's and the candidate's record."""
    run = {"arch": "sm_90a" if gpu else None, "sources": "1"} | run
    return record(*old, version="4.7.0", **run), record(*new, version="4.8.0", **run)
