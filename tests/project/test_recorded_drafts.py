"""Each bug of a newest release that nobody has reported has a reproducer and a draft."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from kernelgate.commands.draft import draft, list_drafts
from kernelgate.commands.known.pinned import recorded
from kernelgate.errors import InputError
from kernelgate.records.known_issues import IssueKind, LinkKind, read_known_issues
from kernelgate.report.data import version_of

CHECKOUT = Path(__file__).parents[2]
ISSUES = read_known_issues()
DRAFTED = [issue for issue in ISSUES if issue.reproducer]


def test_each_live_unreported_bug_has_a_reproducer():
    names = {issue.toolchain for issue in ISSUES}
    newest = {name: max((r.run for r in recorded(name)), key=version_of) for name in names}
    live = [issue for issue in ISSUES if issue.affects(newest[issue.toolchain].toolchain)]
    bugs = [issue for issue in live if issue.kind is IssueKind.BUG]
    assert [i.id for i in bugs if i.link_kind != LinkKind.REPORTED_AS and not i.reproducer] == []
    files = set((CHECKOUT / "matrix" / "reproducers").glob("*.py"))
    assert files == {CHECKOUT / issue.reproducer for issue in DRAFTED}


@pytest.mark.parametrize("issue", DRAFTED, ids=lambda issue: issue.id)
def test_a_draft_holds_a_script_that_needs_only_torch_and_the_toolchain(issue):
    script = draft(issue.id).partition("```python\n")[2].partition("```")[0]
    assert script == (CHECKOUT / issue.reproducer).read_text()
    nodes = list(ast.walk(ast.parse(script)))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    allowed = {"re", "torch", "tilelang", "cutlass", "triton"}
    assert {name.partition(".")[0] for name in modules} <= allowed
    assert f"{issue.id}: " in list_drafts()


def test_a_draft_names_the_versions_on_record():
    text = draft("tilelang-gemm-narrow-b")
    assert "contains `WGMMA operand layout contiguity`." in text
    assert (
        "fails on 0.1.12, 0.1.13, 0.1.14, 0.1.15, 0.1.16.\n"
        "It gets past this point on 0.1.8, 0.1.9, 0.1.10, 0.1.11." in text
    )


@pytest.mark.parametrize("name", ["no-such-issue", "tilelang-nibble-stores-race"])
def test_an_issue_with_no_draft_is_refused(name):
    with pytest.raises(InputError, match="has no draft"):
        draft(name)


def test_a_reproducer_that_fails_for_another_reason_does_not_count(tmp_path):
    python = tmp_path / "python"
    python.write_text(
        '#!/bin/sh\ncase "$1" in *unsigned_abs*) echo "AssertionError: got 2, want 3";;\n'
        '*true_is*) exit 0;; *) echo "No module named cutlass";; esac; exit 1\n'
    )
    python.chmod(0o755)
    command = [sys.executable, CHECKOUT / "benchmarks" / "reproducers.py", "cutlass-dsl", python]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    shown = [line for line in done.stdout.splitlines() if line.startswith("shown")]
    assert shown == ["shown      dsl-unsigned-abs: AssertionError: got 2, want 3"]
