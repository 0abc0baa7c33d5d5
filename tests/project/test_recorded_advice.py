"""No workaround, and no advice of `kernelgate known`, goes against the records in the package."""

import functools
import re
from dataclasses import replace

import pytest

from kernelgate.commands.known import describe_known, recorded
from kernelgate.machine.suite_versions import built_in_suites
from kernelgate.records import Identity
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.outcomes import FAILURES
from kernelgate.report.data import ReportData
from kernelgate.report.moves import moves

ISSUES = read_known_issues()
BY_ID = {issue.id: issue for issue in ISSUES}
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
        ("dsl-fmax-signature", "4.6.2"),  # It has no record.
        ("dsl-fmax-signature", "4.6.3"),  # The same cases hang.
        ("dsl-fmax-signature", "4.9.0 or later"),
        ("tilelang-round-ties-away", "0.1.10"),  # It brings wrong results elsewhere.
        ("tilelang-round-ties-away", "0.1.7.post3"),
    ],
)
def test_harmful_advice_would_be_found(issue, version):
    assert contradicted_versions(replace(BY_ID[issue], workaround=f"Use {version}."))


def test_turning_warp_specialisation_off_is_advised_only_where_no_record_fails_with_it():
    contradicted = set()
    for column in survey("tilelang").columns:
        for case_id, issue in column.issues.items():
            twin = column.record.results.get(f"{case_id[:-1]}-passes=unspecialised]")
            advises = "tl.disable_warp_specialized" in issue.workaround
            if advises and twin and twin.outcome in FAILURES:
                # The twin's own issue may ask for one more option, which the advice then has too.
                options = re.findall(r"`tl\.\w+`", column.issues[twin.id].workaround)
                if not options or not all(option in issue.workaround for option in options):
                    contradicted.add(issue.id)
    assert contradicted == set()


@pytest.mark.parametrize(
    ("pins", "advice"),
    [
        ("cutlass-dsl-4.7.0", r"4\.9\.0 \(cu12\) fixes \d+ of these \d+, and brings 1 new one:"),
        ("tilelang-0.1.8", r"0\.1\.16 brings \d+ new issues with wrong results"),
        ("tilelang-0.1.16", "No version with a whole run on a GPU is known to do better"),
    ],
)
def test_known_sends_nobody_to_a_worse_version(pins, advice):
    assert re.match(advice, describe_known([pins], ISSUES).rpartition("\n\n")[2].strip())
