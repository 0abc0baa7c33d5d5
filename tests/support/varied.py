"""Made-up records with everything in them that the gate looks at."""

import random
from dataclasses import replace

from kernelgate.records import INSTALL, Mutant
from kernelgate.records.model import KernelFacts, Timing, Usage
from kernelgate.records.outcomes import Outcome
from support.records import case, record

IDS = [f"t/{module}.py::test[{number}]" for module in "ab" for number in range(4)]
MACHINES = [{}] * 6 + [{"arch": None}] * 2 + [{"arch": "sm_100a", "target": "sm_100a"}]


def varied_records(seed, count):
    """Most records differ only a little. Otherwise nearly every pair would be HOLD."""
    draw = random.Random(seed)
    kernels = {id: draw.choice(["a", "b", "c", "ab", "aa", ""]) for id in IDS}
    return [_record(draw, number, kernels, draw.choice([0, 0.05, 0.3])) for number in range(count)]


def _record(draw, number, kernels, oddness):
    def rarely():
        return draw.random() < oddness

    def kernel(name):
        digest = f"{name}{draw.randrange(3 if rarely() else 1)}{draw.choice(['', number])}"
        if rarely() and rarely():
            return KernelFacts(name, unread="made up")
        facts = KernelFacts(
            name, draw.randint(1, 3), 64 * rarely(), mma=int(not rarely()), digest=digest
        )
        return built.setdefault(digest, facts)

    built, cases = {}, []
    run = draw.choice(MACHINES) | {"suites": draw.choice([None, {}]), "gpu": "H"}
    has_code, good = draw.random() < 0.85, "compiled" if run.get("arch", 1) is None else "passed"
    for id in IDS:
        names = draw.choice(["a", "ba", "d", ""]) if rarely() and rarely() else kernels[id]
        timed = Timing("launch", 120 if rarely() else 100, 1, 9, "B" if rarely() else "H")
        code = tuple(map(kernel, names * has_code))
        digests = tuple(each.digest or each.name for each in code)
        usage = Usage(
            digests, not rarely(), imported_from="/copy" if rarely() and rarely() else None
        )
        made = case(
            id,
            draw.choice(list(Outcome)) if rarely() else good,
            target=draw.choice([None, "gfx942", INSTALL])
            if rarely()
            else run.get("target", "sm_90a"),
            code=code,
            toolchains={"cutlass-dsl": usage} if number % 2 else None,
            timing=(timed,) if id == IDS[0] and not rarely() else (),
            mutant=Mutant(Outcome.WRONG, IDS[1]) if rarely() and rarely() else None,
        )
        cases += [] if rarely() and rarely() else [made]
    if rarely():
        draw.shuffle(cases)
    if rarely():
        scope = draw.choice([".", "t", "t/a.py", "t/c.py"])
        cases = [each for each in cases if scope != "." and not each.id.startswith(scope)]
        cases.append(case(scope, draw.choice(["import-error", "skipped"]), target=None, scope=True))
    made = record(*([] if rarely() and rarely() else cases), version=f"1.{number}", **run)
    return replace(made, cut_off=rarely() and rarely())
