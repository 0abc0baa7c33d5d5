"""Completes known issues from the records in matrix/results: their versions and wrong answers.

It takes the entries that are named, and each wrong result that has no `answers` yet. It exits
with 1 if an entry matches no failure on record.
"""

import argparse
import json
import re
import sys
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.version import Version

from kernelgate.errors import InputError
from kernelgate.records import Case, Identity, Record, read_record
from kernelgate.records.known_issues import KnownIssue, explain, read_known_issues
from kernelgate.records.outcomes import Outcome
from kernelgate.records.reader import records_in
from kernelgate.records.wrong_answers import SEED, answer_of, map_of

Fields = Mapping[str, str | Sequence[str]]
LINE_LENGTH = 100


def failures(issue: KnownIssue, others: Sequence[KnownIssue], record: Record) -> list[Case]:
    """The issue's cases that fail in its way, with any answer, and that no other issue explains."""
    return [
        case
        for case in record.cases
        if case.outcome is issue.outcome and not case.mutant and issue.message in case.message
        if issue.names(case.id) and not explain(others, case, record.run.toolchain)
    ]


def versions(issue: KnownIssue, failing: set[str], gone: set[str]) -> Fields:
    """A listed version stays unless its record shows the issue gone."""
    known = {*issue.recorded, *issue.versions, issue.open_since or issue.versions[0]}
    listed = {v for v in known if issue.affects(Identity(issue.toolchain, v, issue.libraries))}
    affected = sorted((listed - gone) | failing, key=Version)
    if issue.open_since and all(Version(each) < Version(affected[0]) for each in gone - failing):
        return {"open_since": affected[0]}
    return {"versions": affected}


def finish(
    issue: KnownIssue, issues: Sequence[KnownIssue], records: Sequence[Record], folder: Path
) -> bool:
    others = [each for each in issues if each is not issue]
    cases, failing, gone = [], set(), set()
    for record in records:
        toolchain = record.run.toolchain
        if not toolchain or toolchain.name != issue.toolchain:
            continue
        if fnmatchcase(toolchain.libraries or "", issue.libraries or "*"):
            if found := failures(issue, others, record):
                cases += [case for case in found if SEED not in (case.extra or {})]
                failing.add(toolchain.version)
            elif issue.is_gone(record):
                gone.add(toolchain.version)
    if not cases:
        print(f"{issue.id}: no failure on record; gone on {', '.join(sorted(gone)) or 'none'}")
        return False
    edit(folder, issue.id, "versions|open_since", versions(issue, failing, gone))
    if issue.outcome is Outcome.WRONG:
        answers = sorted(set(map(answer_of, cases)))
        maps = sorted(set(filter(None, map(map_of, cases))))
        edit(
            folder, issue.id, "message|answers|error_maps", {"answers": answers, "error_maps": maps}
        )
    print(f"{issue.id}: {len(cases)} failures on {', '.join(sorted(failing, key=Version))}")
    return True


def edit(folder: Path, id: str, old_keys: str, fields: Fields) -> None:
    """Put the fields where the first old key stood. The rest of the file keeps its layout."""
    old = re.compile(rf"^(?:{old_keys}) = (?:\[\n(?:.*\n)*?\]|.*)\n", re.MULTILINE)
    for file in folder.rglob("*.toml"):
        blocks = re.split(r"(?m)^(?=\[\[issue\]\])", file.read_text(encoding="utf-8"))
        for number, block in enumerate(blocks):
            if f'\nid = "{id}"\n' in block:
                before, *after = old.split(block)
                blocks[number] = "".join([before, as_toml(fields), *after])
                file.write_text("".join(blocks), encoding="utf-8")


def as_toml(fields: Fields) -> str:
    text = ""
    for key, value in fields.items():
        line = f"{key} = {json.dumps(value)}\n"
        if len(line) > LINE_LENGTH and len(value) > 1 and not isinstance(value, str):
            line = "".join([f"{key} = [\n", *(f"  {json.dumps(v)},\n" for v in value), "]\n"])
        text += line if value else ""
    return text


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", help="entries to take afresh from the records")
    parser.add_argument("--matrix", type=Path, default=Path(__file__).parents[1] / "matrix")
    args = parser.parse_args(arguments)
    folder = args.matrix / "known-issues"
    try:
        issues = read_known_issues(folder)
        records = [read_record(path) for path in records_in(args.matrix / "results")]
    except InputError as error:
        parser.error(str(error))
    if unknown := set(args.ids) - {issue.id for issue in issues}:
        parser.error(f"no known issue has the id {min(unknown)}")
    unfinished = [each.id for each in issues if each.outcome is Outcome.WRONG and not each.answers]
    chosen = [issue for issue in issues if issue.id in args.ids + unfinished]
    done = [finish(issue, issues, records, folder) for issue in chosen]
    return int(not all(done))


if __name__ == "__main__":
    sys.exit(main())
