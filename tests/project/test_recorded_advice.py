"""No workaround, and no advice of `kernelgate known`, goes against the records in the package."""

import functools
import re
from dataclasses import replace

import pytest

from kernelgate.commands.known import describe_known
from kernelgate.commands.known.pinned import recorded
from kernelgate.machine.suite_versions import built_in_suites
from kernelgate.records import Identity, read_record
from kernelgate.records.known_issues import BUILT_IN, read_known_issues
from kernelgate.records.outcomes import Outcome
from kernelgate.report.data import ReportData
from kernelgate.report.moves import moves

ISSUES = read_known_issues()
BY_ID = {issue.id: issue for issue in ISSUES}
TWINS = BUILT_IN.with_name("workarounds")
#: A version is advice unless it is a condition, or that of something other than the toolchain.
ADVISED = re.compile(
    r"(?:\b(?:before|on|from|CUDA|flash-attn-4) |`[^`]*`)[\w.]*|(\d+(?:\.\d+)+(?: or later)?)", re.I
)


@functools.cache
def survey(toolchain):
    issues = [issue for issue in ISSUES if issue.toolchain == toolchain]
    return ReportData(recorded(toolchain), issues, built_in_suites())


def contradicted_versions(issue):
    """Those that its workaround advises with no whole run that is clear and brings no danger."""
    advised = set(filter(None, ADVISED.findall(issue.workaround)))
    wrong = set()
    for version in (issue.versions or [issue.open_since]) if advised else ():
        own = Identity(issue.toolchain, version, issue.libraries or "cu12")
        present = [each for each in ISSUES if each.affects(own)]
        choices = moves(survey(issue.toolchain), [issue], present)
        wrong |= advised - {m.run.toolchain.version for m in choices if m.fixes and not m.dangers}
    return wrong


def test_no_workaround_advises_a_version_that_the_records_contradict():
    assert {each.id: found for each in ISSUES if (found := contradicted_versions(each))} == {}


@pytest.mark.parametrize(
    ("issue", "version"),
    [
        ("dsl-fmax-signature", "4.6.1"),  # It has no record.
        ("dsl-fmax-signature", "4.6.3"),  # The same cases hang.
        ("dsl-fmax-signature", "4.9.0 or later"),
        ("tilelang-round-ties-away", "0.1.10"),  # It brings wrong results elsewhere.
        ("tilelang-round-ties-away", "0.1.7.post3"),
    ],
)
def test_harmful_advice_would_be_found(issue, version):
    assert contradicted_versions(replace(BY_ID[issue], workaround=f"Use {version}."))


@functools.cache
def twin_records():
    return [read_record(path) for path in sorted(TWINS.glob("*.jsonl.gz"))]


def is_shown(issue):
    """Whether records show the workaround to work.

    Its twin must pass on an affected version. Where the twin does not, the text must say so.
    """
    if not issue.twin:
        return bool(re.fullmatch(r"Move to [\d.]+(, with [^,;]*)?\.", issue.workaround))
    records = [*recorded(issue.toolchain), *twin_records()]
    tried = [
        (record.run.toolchain.version, record.results[issue.twin].outcome)
        for record in records
        if record.run.gpu and issue.affects(record.run.toolchain) and issue.twin in record.results
    ]
    passes = {version for version, outcome in tried if outcome is Outcome.PASSED}
    fails = {version for version, outcome in tried if outcome is not Outcome.PASSED}
    is_limited = any(f"On {version} only" in issue.workaround for version in passes)
    return bool(passes) and (is_limited or all(f"on {v}" in issue.workaround for v in fails))


def test_each_workaround_passes_on_record():
    assert [each.id for each in ISSUES if each.workaround and not is_shown(each)] == []
    assert [each.id for each in ISSUES if each.twin and not each.workaround] == []


def test_an_untested_workaround_would_be_found():
    issue = BY_ID["tilelang-short-stage-misaligned"]
    assert not is_shown(replace(issue, twin=""))
    assert not is_shown(replace(issue, twin="suites/no_such.py::test_twin"))
    assert not is_shown(replace(issue, workaround="Set the option."))  # It fails on 0.1.8.
    assert not is_shown(replace(issue, versions=("0.1.8",)))


@pytest.mark.parametrize(
    ("pins", "advice"),
    [
        ("cutlass-dsl-4.7.0", r"4\.9\.1 \(cu13\) fixes \d+ of these \d+, and brings 2 new ones:"),
        ("tilelang-0.1.8", r"0\.1\.16 brings \d+ new issues with wrong results"),
        ("tilelang-0.1.16", "No version with a whole run on a GPU is known to do better"),
    ],
)
def test_known_sends_nobody_to_a_worse_version(pins, advice):
    assert re.match(advice, describe_known([pins], ISSUES).rpartition("\n\n")[2].strip())
