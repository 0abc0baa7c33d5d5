"""Does the tasks of `kernelgate fuzz` in a worker, with the guards of the `gpu` fixture."""

import functools
import math
import re
from collections.abc import Mapping
from itertools import islice

from torch import Tensor

from kernelgate.case.endings import Ended
from kernelgate.fixtures.refusals import allowing
from kernelgate.fuzz.emit import Emitter
from kernelgate.fuzz.interpret import answers
from kernelgate.fuzz.pool import Entered, Send
from kernelgate.fuzz.program import Program
from kernelgate.fuzz.results import Mismatch, Result
from kernelgate.fuzz.tasks import Answer, Job, Task
from kernelgate.machine import driver
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.runner.isolation.diagnosis import device_fault, diagnose
from kernelgate.suites.generated.building import Launch, build_alone, placed
from kernelgate.suites.generated.languages import LANGUAGES
from kernelgate.testing import Gpu, Target, assert_exact, phase

_MOST_MISMATCHES = 8
_open_context = functools.cache(driver.open_in_background)


def work(toolchain: str, target: Target, task: Task, send: Send) -> None:
    language = LANGUAGES[toolchain]
    if not isinstance(task, Job):
        task.reduction.advance(task.results, language.allowed(task.avoided))
        return send(task.reduction)
    emitter, target = language.emitter, Target(target.arch, target.runs and task.launches)
    if target.runs and target.capability:
        _open_context()
    programs = {n: p or language.program(n, task.avoided) for n, p in task.programs.items()}
    built: Mapping[int, Launch | Exception] = {}
    if len(programs) > 1:
        from kernelgate.suites.generated.tilelang_packs import build_pack

        built = build_pack(
            programs, target, lambda number: send(Entered(Phase.COMPILE, number)), task.until
        )
    for number, program in programs.items():
        if built and number not in built:
            send(Answer(number, Result(Outcome.NOT_RUN)))
            continue
        names = re.findall(rf"\b{emitter.surface[1]}\.(\w+)", emitter(program).kernel())
        result = _run(number, program, built.get(number), emitter, target, send)
        send(Answer(number, result, frozenset(names)))


def _run(
    number: int,
    program: Program,
    launch: Launch | Exception | None,
    emitter: type[Emitter],
    target: Target,
    send: Send,
) -> Result:
    wanted, gpu = answers(program), None
    tensors: Mapping[str, Tensor] = {}
    try:
        with allowing(emitter.refusals):
            send(Entered(Phase.COMPILE, number))
            with phase(Phase.COMPILE):
                launch = launch or build_alone(emitter, program, target)
            if isinstance(launch, Exception):
                raise launch
            if not target.runs:
                return Result(Outcome.COMPILED)
            send(Entered(Phase.IMPORT))  # The first time, this waits for the GPU's context.
            gpu = Gpu(target)
            send(Entered(Phase.LAUNCH, number))
            tensors = placed(gpu, program)
            gpu.launch(launch, *tensors.values())
        for name, want in wanted.items():
            assert_exact(tensors[name].cpu(), want, name)
        return Result(Outcome.PASSED)
    except (Exception, Ended) as error:
        case = diagnose("", error, "call")
        if gpu and case.outcome is not Outcome.FAULT and (fault := device_fault()):
            return Result(Outcome.FAULT, f"{fault}\n{case.message}")
        wrong = _mismatches(tensors, wanted) if case.outcome is Outcome.WRONG and tensors else ()
        return Result(case.outcome, case.message, wrong)
    finally:
        if gpu:
            gpu.release()


def _mismatches(got: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> tuple[Mismatch, ...]:
    """The first wrong elements of the first launch, at which a failure's script will look."""
    wrong = (
        (name, place, a if math.isfinite(a) else str(a), b)
        for name, want in wanted.items()
        for place, (a, b) in enumerate(zip(_values(got[name]), _values(want), strict=True))
        if a != b
    )
    return tuple(islice(wrong, _MOST_MISMATCHES))


def _values(tensor: Tensor) -> list[float]:
    return tensor.cpu().flatten().tolist()
