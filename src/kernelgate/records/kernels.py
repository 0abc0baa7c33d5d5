"""Which kernels a record shows. A good outcome is evidence only if it comes with a kernel."""

from collections import Counter
from collections.abc import Iterator

from kernelgate.records.model import SESSION, Case, Record, Usage
from kernelgate.records.outcomes import RED, Outcome, Require
from kernelgate.records.text import count

_GOOD_ENOUGH = (Outcome.PASSED, Outcome.COMPILED)


def kernels_in(case: Case, record: Record, toolchain: str | None = None) -> set[str]:
    """The digests of the kernels that the pinned `toolchain` built; with None, any toolchain."""
    return {digest for usage in _pinned(case, record, toolchain) for digest in usage.kernels}


def called_in(case: Case, record: Record, toolchain: str | None = None) -> set[str]:
    """Those of the digests that were launched, or would have been on a GPU."""
    return {digest for usage in _pinned(case, record, toolchain) for digest in usage.called}


def launched_and_passed(record: Record, toolchain: str | None = None) -> set[str]:
    """The digests of the kernels that ran on the GPU in a test that passed."""
    passed = (c for c in record.on_gpu if c.outcome is Outcome.PASSED and not c.subtest_of)
    usages = (usage for case in passed for usage in _pinned(case, record, toolchain))
    return {digest for usage in usages if not usage.skipped for digest in usage.called}


def has_launch(case: Case, record: Record, toolchain: str | None = None) -> bool:
    return any(usage.kernels and usage.launched for usage in _pinned(case, record, toolchain))


def why_no_evidence(
    case: Case, record: Record, require: Require, toolchain: str | None = None
) -> str | None:
    """Why the case is no evidence, in words that can follow a count of cases; else None."""
    if case.outcome not in _GOOD_ENOUGH:
        return "failed" if case.outcome in RED - {Outcome.NOT_RUN} else case.outcome.label
    # Kernels are recorded for the whole test, and may all belong to the part of it that failed.
    if case.subtest_of and record.results.get(case.subtest_of, case).outcome not in _GOOD_ENOUGH:
        return "belonged to a test that did not pass"
    if not (built := [usage for usage in _pinned(case, record, toolchain) if usage.kernels]):
        usages = record.usages[case.id].values()
        if any(usage.imported_from for usage in usages):
            return "used a copy that is not the pin"
        if any(usage.prebuilt for usage in usages):
            return "only loaded kernels that this env did not build"
        return "built no kernel"
    passed_on_gpu = case.outcome is Outcome.PASSED and record.run.has_gpu_for(case.target)
    ran = passed_on_gpu and any(usage.launched and not usage.skipped for usage in built)
    return None if ran or require is Require.COMPILE else "ran no kernel on a GPU"


def describe_kernels(record: Record, require: Require) -> str:
    """Such as `4 kernels seen in 9 cases; 2 cases gave no evidence (2 skipped)`."""
    cases = [case for case in record.cases if case.id != SESSION]
    seen = [found for case in cases if (found := kernels_in(case, record))]
    text = f"{count(len(set().union(*seen)), 'kernel')} seen in {count(len(seen), 'case')}"
    text += f", in a sample of {record.run.sample}" if record.run.sample else ""
    reasons = Counter(filter(None, (why_no_evidence(case, record, require) for case in cases)))
    why = "; ".join(f"{number} {reason}" for reason, number in reasons.most_common())
    return f"{text}; {count(reasons.total(), 'case')} gave no evidence ({why})" if why else text


def missing_evidence(record: Record, require: Require, toolchain: str | None) -> str | None:
    """A sentence if no case is evidence for `toolchain` (with None, for any); else None."""
    if not all(why_no_evidence(case, record, require, toolchain) for case in record.cases):
        return None
    what = "passed and ran a kernel" if require is Require.RUN else "built a kernel without failing"
    sentence = f"no case {what}{f' with {toolchain}' if toolchain else ''}"
    plain = all(case.outcome is Outcome.PASSED and not case.toolchains for case in record.cases)
    advice = "; if these tests have no kernels, pass --no-kernels"
    return sentence + advice if plain and record.cases else sentence


def unpinned_imports(record: Record, toolchain: str | None) -> Iterator[str]:
    """A sentence for each copy of the toolchain that cases used in place of the pinned one."""
    copies = Counter(
        (name, usage.imported_from)
        for case in record.cases
        for name, usage in (case.toolchains or {}).items()
        if usage.imported_from and toolchain in (None, name)
    )
    for (name, folder), cases in copies.items():
        yield f"{count(cases, 'case')} imported {name} from {folder}, which is not the pinned copy"


def unhooked(record: Record) -> set[tuple[str, str]]:
    """The hooks that did not attach, each as a toolchain and a kind of call."""
    usages = (item for case in record.cases for item in (case.toolchains or {}).items())
    return {(name, calls) for name, usage in usages for calls in usage.unhooked}


def describe_unhooked(toolchain: str, calls: str) -> str:
    return f"kernelgate cannot see {calls} in this version of {toolchain}: its hook did not attach"


def _pinned(case: Case, record: Record, toolchain: str | None) -> Iterator[Usage]:
    for name, usage in record.usages[case.id].items():
        if toolchain in (None, name) and not usage.imported_from:
            yield usage
