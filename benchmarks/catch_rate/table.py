"""The results as Markdown."""

from collections.abc import Collection, Iterable, Sequence

from benchmarks.catch_rate.inventory import Planted
from benchmarks.catch_rate.results import Trial
from benchmarks.catch_rate.rules import RULES
from benchmarks.catch_rate.scoring import Score, score_ours, score_rule
from benchmarks.catch_rate.ways import Way

OURS = "kernelgate"


def catches(trials: Collection[Trial], planted: Collection[Planted]) -> str:
    def cells(usual: Score | None, own: Score) -> list[str]:
        caught = [f"{len(s.caught)} of {len(planted)}" if s else "" for s in (usual, own)]
        return caught + [f"{s.false_alarms} of {s.twins}" if s else "" for s in (usual, own)]

    rows = [[f"**{OURS}**", "the five checks", *cells(None, score_ours(trials))]]
    for rule in RULES:
        scores = (score_rule(trials, rule, way) for way in (rule.usual, Way.PLAIN))
        rows.append([f"**{rule.letter}** {rule.project}", rule.summary, *cells(*scores)])
    inputs = ("usual inputs", "our inputs")
    columns = [f"{what}, {kind}" for what in ("caught", "false alarms") for kind in inputs]
    return _markdown(["", "rule", *columns], rows)


def misses(trials: Collection[Trial], planted: Collection[Planted]) -> str:
    """A row for each mutant that anybody missed, with the letters of the rules that did."""
    usual = {rule.letter: score_rule(trials, rule, rule.usual) for rule in RULES}
    own = {rule.letter: score_rule(trials, rule, Way.PLAIN) for rule in RULES}
    ours, rows = score_ours(trials), []
    for each in sorted(planted):
        on_usual, on_ours = (
            [letter for letter, score in scores.items() if each not in score.caught]
            for scores in (usual, own)
        )
        on_ours += [] if each in ours.caught else [f"**{OURS}**"]
        if on_usual or on_ours:
            rows.append([each.suite, f"`{each.name}`", " ".join(on_usual), " ".join(on_ours)])
    return _markdown(["suite", "mutant", "missed on usual inputs", "missed on our inputs"], rows)


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |".replace("  ", " ") for line in lines)
