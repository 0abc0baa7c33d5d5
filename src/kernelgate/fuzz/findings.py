"""Writes a campaign's results, and reads an earlier campaign's failures back."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kernelgate.errors import InputError
from kernelgate.fuzz.campaign import Campaign, Failure
from kernelgate.fuzz.program import from_json, to_json
from kernelgate.fuzz.reduce import Reduction
from kernelgate.fuzz.results import Result, cause
from kernelgate.fuzz.script import script
from kernelgate.records.outcomes import Outcome

_MOST_MESSAGE = 3000


class Findings:
    def __init__(self, folder: Path, campaign: Campaign, arch: str, **facts: Any) -> None:
        """`facts` go into the summary."""
        self.folder, self._campaign, self._arch, self._facts = folder, campaign, arch, facts
        self._written: dict[int, object] = {}
        #: By seed, the lines of its script, its group, and the known issues that it may be.
        self._notes: dict[int, tuple[int, str, list[str]]] = {}

    def log(self, seed: int, result: Result, avoided: Sequence[str]) -> None:
        """Every failing seed gets a line at once, also one that gets no folder."""
        further = sorted(set(avoided) - set(self._campaign.avoided))
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "failures.jsonl").open("a") as file:
            print(json.dumps({"seed": seed, **_facts(result), "also_avoided": further}), file=file)

    def write(self, seconds: float) -> dict[str, Any]:
        """Write what has changed in a run that has taken `seconds`, and return the summary."""
        campaign, groups = self._campaign, dict[str, list[dict[str, Any]]]()
        for failure in campaign.failures:
            reduction = failure.reduction
            state = reduction.program, reduction.finished, len(failure.others)
            if self._written.get(failure.seed) != state:
                self._write_failure(failure)
                self._written[failure.seed] = state
            lines, group, _ = self._notes[failure.seed]
            entry = {"seed": failure.seed, **_progress(failure), "lines": lines}
            groups.setdefault(group, []).append(entry | {"control": bool(reduction.control)})
        summary = self._facts | {
            "target": self._arch,
            "launched": campaign.launches,
            "workers": campaign.workers.size,
            "next_seed": campaign.next_seed,
            "avoided": campaign.avoided,
            "seconds": round(seconds, 1),
            "search_seconds": round(campaign.search_seconds, 1),
            "outcomes": campaign.outcomes,
            "unanswered": campaign.unanswered,
            "groups": groups,
            "rediscovered": self._rediscovered(),
        }
        _replace(self.folder / "summary.json", json.dumps(summary, indent=1))
        return summary

    def _rediscovered(self) -> dict[str, Any]:
        """The listed wrong results whose trigger a reduced wrong program has.

        A program with the triggers of several proves only one of them, so `count` is a lower bound.
        """
        listed = [each.id for each in self._campaign.issues if each.outcome is Outcome.WRONG]
        seeds: dict[tuple[str, ...], list[int]] = {}
        for seed, (*_, known) in self._notes.items():
            if known and known[0] in listed:
                seeds.setdefault(tuple(known), []).append(seed)
        met, counted = {}, set[str]()
        for known_ids in sorted(seeds, key=len):
            if counted.isdisjoint(known_ids):
                met[" or ".join(known_ids)] = seeds[known_ids]
                counted.update(known_ids)
        with_trigger = sum(each in self._campaign.language.triggers for each in listed)
        return {"count": len(met), "listed": len(listed), "with_trigger": with_trigger, "met": met}

    def _write_failure(self, failure: Failure) -> None:
        folder, reduction = self.folder / f"seed-{failure.seed}", failure.reduction
        emitter, result = self._campaign.language.emitter, reduction.result
        text = script(
            emitter(reduction.program),
            self._arch,
            result.mismatches,
            launches=not result.before_launch,
        )
        _replace(folder / "failing.py", text)
        if reduction.control:
            launches = self._campaign.launches
            control = script(emitter(reduction.control), self._arch, launches=launches)
            _replace(folder / "control.py", control)
        facts = _facts(result) | _progress(failure) | {"avoided": failure.avoided}
        facts |= {"program": to_json(reduction.program), "control": to_json(reduction.control)}
        _replace(folder / "failure.json", json.dumps(facts, separators=(",", ":")))
        known = self._campaign.resembled(failure)
        self._notes[failure.seed] = text.count("\n"), _group(reduction, known), known


def read_failures(folder: Path, env: str, version: str) -> Iterator[Failure]:
    """The failures of an earlier run. Only its own env and version keep a finished reduction."""
    path = folder / "summary.json"
    try:
        summary = json.loads(path.read_bytes())
        is_same_env = (summary["env"], summary["version"]) == (env, version)
        for path in sorted(folder.glob("seed-*/failure.json")):
            data = json.loads(path.read_bytes())
            result = Result(
                Outcome(data["outcome"]), data["message"], from_json(data["mismatches"])
            )
            reduction = Reduction(from_json(data["program"]), result)
            seed = int(path.parent.name.removeprefix("seed-"))
            failure = Failure(seed, reduction, data.get("avoided", ()), data.get("others", []))
            failure.is_foreign = not is_same_env
            if is_same_env and data.get("reduced"):
                reduction.finished, reduction.repeats = True, data["repeats"]
                reduction.control, failure.seconds = from_json(data["control"]), data["seconds"]
            yield failure
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not as `kernelgate fuzz` wrote it: {error!r}") from None


def _group(reduction: Reduction, known: Sequence[str]) -> str:
    """The failure's cause, as far as it is known."""
    result = reduction.result
    if not reduction.finished:
        return f"{result.symptom} (not reduced)"
    if not reduction.repeats:
        return f"{result.symptom} (did not repeat alone)"
    if known:
        return f"{result.outcome}: like the known issue {' or '.join(known)}"
    return cause(reduction.program, result)


def _facts(result: Result) -> dict[str, Any]:
    return vars(result) | {"message": result.message[:_MOST_MESSAGE]}


def _progress(failure: Failure) -> dict[str, Any]:
    reduction = failure.reduction
    state = {"reduced": reduction.finished, "repeats": reduction.repeats}
    return {"others": failure.others, **state, "seconds": round(failure.seconds, 1)}


def _replace(path: Path, text: str) -> None:
    """A run that is killed meanwhile leaves the file's earlier text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (partial := path.with_suffix(".partial")).write_text(text, encoding="utf-8")
    partial.replace(path)
