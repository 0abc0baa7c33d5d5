"""Whether a run shows a toolchain at work. A good outcome alone does not: it needs a kernel."""

from collections import Counter
from collections.abc import Iterator, Mapping

from kernelgate.records.model import SESSION, Case, Record, Usage
from kernelgate.records.outcomes import RED, Outcome, Require


def usage_in(case: Case, record: Record) -> Mapping[str, Usage]:
    """What each toolchain did in the case. A subtest has the kernels of its test."""
    case = record.results.get(case.subtest_of or case.id, case)
    if case.toolchains is not None or not case.code:
        return case.toolchains or {}
    # A record from before `toolchains` has code facts only. They count for its own toolchain.
    digests = tuple(dict.fromkeys(each.digest or each.name for each in case.code))
    name = record.run.toolchain.name if record.run.toolchain else ""
    return {name: Usage(digests, launched=case.outcome is Outcome.PASSED)}


def kernels_in(case: Case, record: Record, toolchain: str | None = None) -> set[str]:
    """The digests of the kernels that the pinned toolchain built. None stands for any."""
    return {digest for usage in _pinned(case, record, toolchain) for digest in usage.kernels}


def has_launch(case: Case, record: Record, toolchain: str | None = None) -> bool:
    return any(usage.kernels and usage.launched for usage in _pinned(case, record, toolchain))


def why_no_evidence(
    case: Case, record: Record, require: Require, toolchain: str | None = None
) -> str | None:
    """None if the case is evidence. Otherwise words that can follow a count of cases."""
    if case.outcome not in (Outcome.PASSED, Outcome.COMPILED):
        return "failed" if case.outcome in RED - {Outcome.NOT_RUN} else case.outcome.label
    if not kernels_in(case, record, toolchain):
        usages = usage_in(case, record).values()
        if any(usage.imported_from for usage in usages):
            return "used a copy that is not the pin"
        if any(usage.prebuilt for usage in usages):
            return "only loaded kernels that this env did not build"
        return "built no kernel"
    if require is Require.COMPILE:
        return None
    on_gpu = record.run.arch and case.target in (None, record.run.arch)
    ran = on_gpu and case.outcome is Outcome.PASSED and has_launch(case, record, toolchain)
    return None if ran else "ran no kernel on a GPU"


def describe_kernels(record: Record, require: Require) -> str:
    """Such as `4 kernels seen in 9 cases; 2 cases gave no evidence (2 skipped)`."""
    cases = [case for case in record.cases if case.id != SESSION]
    seen = [found for case in cases if (found := kernels_in(case, record))]
    text = f"{count(len(set().union(*seen)), 'kernel')} seen in {count(len(seen), 'case')}"
    reasons = Counter(filter(None, (why_no_evidence(case, record, require) for case in cases)))
    why = "; ".join(f"{number} {reason}" for reason, number in reasons.most_common())
    return f"{text}; {count(reasons.total(), 'case')} gave no evidence ({why})" if why else text


def missing_evidence(record: Record, require: Require, toolchain: str | None) -> str | None:
    """Says so if no case shows that the toolchain works. None stands for any toolchain."""
    if not all(why_no_evidence(case, record, require, toolchain) for case in record.cases):
        return None
    what = "passed and ran a kernel" if require is Require.RUN else "built a kernel without failing"
    sentence = f"no case {what}{f' with {toolchain}' if toolchain else ''}"
    plain = all(case.outcome is Outcome.PASSED and not case.toolchains for case in record.cases)
    return (
        f"{sentence}; if these tests have no kernels, pass --no-kernels"
        if plain and record.cases
        else sentence
    )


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
    """Each toolchain with the kinds of call that could not be watched."""
    usages = (item for case in record.cases for item in (case.toolchains or {}).items())
    return {(name, what) for name, usage in usages for what in usage.unhooked}


def describe_unhooked(toolchain: str, what: str) -> str:
    return f"kernelgate cannot see {what} in this version of {toolchain}: its hook did not attach"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _pinned(case: Case, record: Record, toolchain: str | None) -> Iterator[Usage]:
    for name, usage in usage_in(case, record).items():
        if toolchain in (None, name) and not usage.imported_from:
            yield usage
