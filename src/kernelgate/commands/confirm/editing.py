"""Changes the lists of versions in the files of known issues, and keeps all else as it is."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kernelgate.errors import InputError
from kernelgate.records.known_issues import KnownIssue, files_of


def edited_files(listed: Path, issues: Sequence[KnownIssue]) -> list[tuple[Path, str, str]]:
    """Each file whose versions differ from those of `issues`, with its old and its new text."""
    texts = ((path, path.read_bytes().decode()) for path in files_of(listed))
    edits = [(path, text, _edited(path, text, issues)) for path, text in texts]
    return [(path, before, after) for path, before, after in edits if before != after]


def _edited(path: Path, text: str, issues: Sequence[KnownIssue]) -> str:
    wanted = _parse(text)
    versions = {issue.id: list(issue.versions) for issue in issues}
    recorded = {issue.toolchain: list(issue.recorded) for issue in issues}
    starts = [found.end() for found in re.finditer(r"(?m)^\W?\[\[issue\]\]", text)]
    # From the end, so that the earlier places stay where they are.
    for start, entry in reversed(list(zip(starts, wanted.get("issue", ()), strict=False))):
        if entry.get("versions", []) != versions[entry["id"]]:
            text = _with_list(text, start, "versions", versions[entry["id"]])
    for entry in wanted.get("issue", ()):
        if "versions" in entry:
            entry["versions"] = versions[entry["id"]]
    for name, old in wanted.get("recorded", {}).items():
        if old != recorded.get(name, old):
            text = _with_list(text, max(text.find("[recorded]"), 0), name, recorded[name])
            wanted["recorded"][name] = recorded[name]
    if _parse(text) != wanted:
        raise InputError(
            f"cannot edit {path}: start a line with each [[issue]] and each key, "
            "and put no comment inside a list of versions"
        )
    return text


def _with_list(text: str, start: int, key: str, values: list[str]) -> str:
    """Replace the first list of this key after `start` that has no comment to lose."""
    pattern = rf"(?m)^(\s*{re.escape(key)}\s*=\s*)\[[^\]#]*\]"
    return text[:start] + re.sub(pattern, rf"\g<1>{json.dumps(values)}", text[start:], count=1)


def _parse(text: str) -> dict[str, Any]:
    return tomllib.loads(text.removeprefix("\ufeff"))
