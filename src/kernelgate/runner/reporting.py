"""Turns an outcome back into pytest's reports, so that the terminal, JUnit and -x agree with it."""

import builtins
import contextlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

import pytest
from _pytest.junitxml import LogXML

from kernelgate.records import Case, Identity, Record, run_status, schema
from kernelgate.records.causes import causes
from kernelgate.records.known_issues import KnownIssue, explain
from kernelgate.records.outcomes import RED, Outcome
from kernelgate.runner.isolation.attempt import Attempt
from kernelgate.runner.isolation.messages import Uncollected, Warned
from kernelgate.runner.isolation.subtests import is_subtest

#: Attributes of a report, which xdist carries to the controller. CASE lists the results of a
#: test's subtests and then its own, which is written last so that it marks the test as done.
CASE, STATUS = "kernelgate_case", "kernelgate_status"

Stage = Literal["setup", "call", "teardown"]


def case_reports(
    item: pytest.Item, attempt: Attempt, toolchain: Identity | None, issues: Sequence[KnownIssue]
) -> list[pytest.TestReport]:
    config, case = item.config, attempt.case
    restore = config.hook.pytest_report_from_serializable
    reports: list[pytest.TestReport] = [restore(config=config, data=d) for d in attempt.reports]
    if case.mutant and case.outcome is case.mutant.expects:
        reports = _as_skipped(item, case, "caught", f"mutant caught as {case.outcome}")
    elif case.mutant and run_status.is_untried(case, issues, toolchain):
        reports = _as_skipped(item, case, "unjudged", f"mutant {case.outcome.label}")
    elif case.mutant:
        text = f"mutant not caught: {case.outcome}, not {case.mutant.expects}"
        reports = [_report(item, "setup"), _failure(item, case, f"{text}\n{case.message}")]
    elif issue := explain(issues, case, toolchain):
        reports = _as_skipped(item, case, "known", f"{case.outcome}, known issue: {issue.title}")
    elif case.outcome in RED:
        reports = _with_failure(item, case, reports)
    elif case.outcome not in (Outcome.PASSED, Outcome.SKIPPED):
        reports = _as_skipped(item, case, case.outcome, f"{case.outcome.label}: {case.message}")
    if not any(report.when == "teardown" for report in reports):
        reports.append(_report(item, "teardown"))
    for report in reports:
        report.nodeid = item.nodeid
        if report.failed and case.rerun:
            report.sections.append(("to rerun this case", case.rerun))
    judged = not (case.mutant or explain(issues, case, toolchain))
    if judged and any(report.failed for report in reports) != (case.outcome in RED):
        case = replace(case, xfail=True)
    setattr(reports[0], CASE, [schema.dump(each) for each in (*attempt.subtests, case)])
    return reports


def _with_failure(
    item: pytest.Item, case: Case, reports: list[pytest.TestReport]
) -> list[pytest.TestReport]:
    """Use the child's failed report, or make one. An xfail mark covers no crash, hang or flake."""
    failed = [report for report in reports if report.failed]
    excused = any(hasattr(report, "wasxfail") and report.skipped for report in reports)
    ended = any(report.when == "teardown" for report in reports)
    if failed and case.outcome is not Outcome.FLAKY:
        own = [report for report in failed if not is_subtest(report)]
        if own and own[0].when == "call":
            _label_failure(own[0], case)
        return reports if ended or own else [*reports, _failure(item, case, case.message)]
    if excused and ended and case.outcome is not Outcome.FLAKY:
        return reports
    text = "\n\n".join([case.message, *(report.longreprtext for report in failed[:1])])
    return [_report(item, "setup"), _failure(item, case, text)]


def _report(item: pytest.Item, stage: Stage, seconds: float = 0.0) -> pytest.TestReport:
    return pytest.TestReport(item.nodeid, item.location, {}, "passed", None, stage, (), seconds)


def _failure(item: pytest.Item, case: Case, text: str) -> pytest.TestReport:
    report = _report(item, "call", sum(case.seconds.values()))
    report.outcome, report.longrepr = "failed", f"{case.outcome}: {text}"
    _label_failure(report, case)
    return report


def _label_failure(report: pytest.TestReport, case: Case) -> None:
    setattr(report, STATUS, ("failed", "F", f"FAILED ({case.outcome})"))


def _as_skipped(
    item: pytest.Item, case: Case, category: str, reason: str
) -> list[pytest.TestReport]:
    """Report a case that neither passed nor failed as skipped, since JUnit has nothing else."""
    report = _report(item, "call", sum(case.seconds.values()))
    path, line, _ = item.location
    report.outcome, report.longrepr = "skipped", (path, (line or 0) + 1, reason)
    letter = "m" if case.mutant else category[0]
    name = f"mutants {category}" if case.mutant else str(category)
    setattr(report, STATUS, (name, letter, category.upper()))
    return [_report(item, "setup"), report]


def collect_report(
    scope: Uncollected, toolchain: Identity | None, issues: Sequence[KnownIssue]
) -> pytest.CollectReport:
    case = scope.case
    if case.outcome in RED and not explain(issues, case, toolchain):
        return pytest.CollectReport(case.id, "failed", f"{case.outcome}: {scope.text}", [])
    return pytest.CollectReport(case.id, "skipped", (case.id, 1, case.message), [])


@contextlib.contextmanager
def new_causes_only(
    terminal: pytest.TerminalReporter, record: Record, issues: Sequence[KnownIssue]
) -> Iterator[None]:
    """Have the terminal print one traceback for each new cause. A single failure keeps its own."""
    failed = terminal.stats.get("failed", [])
    if len(failed) < 2:
        yield
        return
    cases = (case for report in failed if (case := record.results.get(report.nodeid)))
    hidden = {
        case.id
        for cause in causes(cases, issues, record.run.toolchain)
        for case in (cause.cases if cause.issue else cause.cases[1:])
    }
    terminal.stats["failed"] = [report for report in failed if report.nodeid not in hidden]
    try:
        yield
    finally:
        terminal.stats["failed"] = failed


def show_session_failure(config: pytest.Config, case: Case) -> None:
    """Count it as an error in the terminal and in JUnit. It is no test, so no hook is called."""
    location, text = (case.id, None, case.id), f"{case.outcome}: {case.message}"
    report = pytest.TestReport(case.id, location, {}, "failed", text, "teardown")
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, pytest.TerminalReporter):
            plugin.stats.setdefault("error", []).append(report)
        elif isinstance(plugin, LogXML):
            plugin.pytest_runtest_logreport(report)


def replay_warnings(config: pytest.Config, warned: Iterable[Warned], when: str) -> None:
    for warning in warned:
        # Importing any other category could run the user's code in this process.
        category = getattr(builtins, warning.category, None) or getattr(
            pytest, warning.category, None
        )
        text = warning.message if category else f"{warning.category}: {warning.message}"
        message = warnings.WarningMessage(
            text, category or UserWarning, warning.filename, warning.line
        )
        arguments = {"warning_message": message, "when": when, "nodeid": warning.nodeid}
        config.hook.pytest_warning_recorded.call_historic(kwargs=arguments | {"location": None})
