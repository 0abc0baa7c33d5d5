"""Reads the text that compute-sanitizer writes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.checks.sanitizer import canary
from kernelgate.records.model import SanitizerError, Tool
from kernelgate.records.scrub import scrub

#: The most findings for one case. The last one counts all the rest.
MAX_FINDINGS = 10
MAX_TEXT = 200

_PREFIX = "========="
_BANNER = re.compile(r"COMPUTE-SANITIZER|\w+ SUMMARY: ")
_RACE = re.compile(r"(\w+): Race reported between (\w+) access")
_PROBLEM = re.compile(r"(Error|Warning|Fatal):|Internal |Unknown record|Target application", re.I)
_FRAME = re.compile(
    r"(?:^\s+at|access at|Device Frame:) (?P<function>.+?)\+(?P<offset>0x[0-9a-f]+)"
    r"(?: in (?P<line>.+?:\d+))?(?: \[\d+ hazards?\])?$"
)
_HAZARDS = re.compile(r"\[(\d+) hazards?\]")
_TORCH = re.compile(r"(void |std::enable_if<.*?>::type )?at(::native|_cuda_detail)::")
_ADDRESS = re.compile(r" (at|to) 0x[0-9a-f]+")


@dataclass(frozen=True)
class SanitizerLog:
    findings: tuple[SanitizerError, ...] = ()
    #: The sanitizer's first error about itself, such as that the device is not supported.
    problem: str | None = None


def read(tool: str, lines: Iterable[str]) -> SanitizerLog:
    """A report that is not understood is a finding, so that a new kind cannot pass unseen."""
    counts: Counter[SanitizerError] = Counter()
    problem = None
    for report in _reports(lines):
        if _PROBLEM.match(report[0]) and not _RACE.match(report[0]):
            problem = problem or _clean(report[0])
        elif not _BANNER.match(report[0]):
            hazards = sum(int(n) for line in report for n in _HAZARDS.findall(line))
            counts[_finding(tool, report)] += hazards or 1
    found = [replace(each, count=n) for each, n in counts.items() if _is_under_test(each)]
    if len(found) > MAX_FINDINGS:
        found, rest = found[: MAX_FINDINGS - 1], found[MAX_FINDINGS - 1 :]
        found.append(SanitizerError(tool, "others", count=sum(each.count for each in rest)))
    cleaned = (
        SanitizerError(tool, _clean(f.kind), _clean(f.kernel), _clean(f.place), f.count)
        for f in found
    )
    return SanitizerLog(tuple(cleaned), problem)


def describe(finding: SanitizerError) -> str:
    parts = [f"{finding.tool}: {finding.kind}"]
    parts += [f"in {finding.kernel}"] if finding.kernel else []
    parts += [f"at {finding.place}"] if finding.place else []
    parts += [f"({finding.count} times)"] if finding.count > 1 else []
    return " ".join(parts)


def is_headline(line: str) -> bool:
    return bool(re.match(rf"{_PREFIX} \S", line))


def _reports(lines: Iterable[str]) -> Iterator[list[str]]:
    """Group the lines into reports: a headline and the indented lines below it."""
    report: list[str] = []
    for line in lines:
        text = line.removeprefix(_PREFIX).removeprefix(" ").rstrip()
        if is_headline(line):
            if report:
                yield report
            report = [text]
        elif report and text:
            report.append(text)
    if report:
        yield report


def _finding(tool: str, report: list[str]) -> SanitizerError:
    frames = [frame for line in report if (frame := _FRAME.search(line))]
    places = [Path(f["line"]).name if f["line"] else f"+{f['offset']}" for f in frames]
    if race := _RACE.match(report[0]):
        others = (re.findall(r"and (\w+) access", line) for line in report[1:])
        second = next((found[0] for found in others if found), "another")
        kind = f"Race between {race[2].lower()} and {second.lower()}"
        kind += " (a warning)" if race[1].lower() == "warning" else ""
        kernel = frames[0]["function"] if frames else ""
        return SanitizerError(tool, kind, kernel, " and ".join(places[:2]))
    kind = _ADDRESS.sub("", report[0]).rstrip(".")
    place = " from ".join(dict.fromkeys(places[:1] + places[-1:]))
    return SanitizerError(tool, kind, frames[-1]["function"] if frames else "", place)


def _is_under_test(finding: SanitizerError) -> bool:
    """initcheck does not see the TMA stores of cuBLAS, and blames torch for reading them."""
    excused = finding.tool == Tool.INITCHECK and _TORCH.match(finding.kernel)
    return not excused and finding.kernel != canary.NAME


def _clean(text: str) -> str:
    return scrub(text, Path.cwd())[:MAX_TEXT]
