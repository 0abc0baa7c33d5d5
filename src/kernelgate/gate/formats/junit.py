"""A comparison as JUnit XML, in which a test fails only if it blocks the upgrade."""

from collections.abc import Sequence
from xml.etree import ElementTree

from kernelgate.gate.change import Change
from kernelgate.gate.formats.summary import transition
from kernelgate.gate.formats.text import describe
from kernelgate.gate.verdict import Comparison, Difference, Verdict
from kernelgate.records.known_issues import KnownIssue
from kernelgate.records.outcomes import Outcome
from kernelgate.records.text import printable

_OF_VERDICT = {Verdict.HOLD: "failure", Verdict.UNKNOWN: "error"}
_OF_CHANGE = {Change.REGRESSION: "failure", Change.LOST_EVIDENCE: "error"}


def to_junit(comparison: Comparison, issues: Sequence[KnownIssue] = ()) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="kernelgate")
    # The verdict is a test of its own, since too little evidence belongs to no single case.
    text = describe(comparison, issues)
    kind = _OF_VERDICT.get(comparison.verdict)
    _add(suite, "kernelgate::verdict", kind, text.partition("\n")[0], text)
    for each in comparison.differences:
        waived = (
            f"; waived until {each.waiver.expires}: {each.waiver.reason}" if each.waiver else ""
        )
        message = each.candidate.message if each.candidate else ""
        message = "\n".join(filter(None, [*(found.text for found in each.decisive), message]))
        _add(suite, each.id, _kind(each), transition(each) + waived, message)
    suite.set("tests", str(len(suite)))
    for count, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{kind}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _kind(difference: Difference) -> str | None:
    """The case's JUnit element. A case that neither passed nor blocks can only be `skipped`."""
    case = difference.candidate
    passed = case and case.outcome is Outcome.PASSED and not difference.waiver
    return _OF_CHANGE.get(difference.change, None if passed else "skipped")


def _add(
    suite: ElementTree.Element, case_id: str, kind: str | None, message: str, text: str
) -> None:
    """Add a test case, with control characters spelled out because XML cannot hold them."""
    path, _, name = printable(case_id).partition("::")
    case = ElementTree.SubElement(suite, "testcase", classname=path, name=name or path)
    if kind:
        detail = ElementTree.SubElement(case, kind, message=printable(message))
        detail.text = "\n".join(map(printable, text.split("\n")))
