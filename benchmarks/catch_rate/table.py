"""The results as Markdown."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from benchmarks.catch_rate.inventory import Planted
from benchmarks.catch_rate.results import Trial
from benchmarks.catch_rate.rules import RULES
from benchmarks.catch_rate.scoring import Score, score_ours, score_rule
from benchmarks.catch_rate.ways import Way

OURS = "kernelgate"


def catches(trials: Collection[Trial]) -> str:
    """Each count is of the mutants that have an answer in its column."""

    def cells(usual: Score | None, own: Score) -> list[str]:
        caught = [
            f"{len(s.caught)} of {len(s.caught | s.missed)}" if s else "" for s in (usual, own)
        ]
        return caught + [f"{s.false_alarms} of {s.twins}" if s else "" for s in (usual, own)]

    rows = [[f"**{OURS}**", "the five checks", *cells(None, score_ours(trials))]]
    for rule in RULES:
        scores = (score_rule(trials, rule, way) for way in (rule.usual, Way.PLAIN))
        rows.append([f"**{rule.letter}** {rule.project}", rule.summary, *cells(*scores)])
    inputs = ("usual inputs", "our inputs")
    columns = [f"{what}, {kind}" for what in ("caught", "false alarms") for kind in inputs]
    return _markdown(["", "rule", *columns], rows)


def misses(trials: Collection[Trial], planted: Collection[Planted]) -> str:
    """A row for each mutant that any rule missed, with the letters of the rules that did."""
    usual = {rule.letter: score_rule(trials, rule, rule.usual) for rule in RULES}
    own = {rule.letter: score_rule(trials, rule, Way.PLAIN) for rule in RULES}
    own[f"**{OURS}**"] = score_ours(trials)
    rows = [
        [each.suite, f"`{each.name}`", *cells]
        for each in sorted(planted)
        if any(cells := [_missing(each, scores) for scores in (usual, own)])
    ]
    return _markdown(["suite", "mutant", "missed on usual inputs", "missed on our inputs"], rows)


def _missing(mutant: Planted, scores: Mapping[str, Score]) -> str:
    missed = [name for name, score in scores.items() if mutant in score.missed]
    unknown = [name for name, score in scores.items() if mutant not in score.caught | score.missed]
    if len(unknown) == len(scores):
        return "*no answer*"
    return " ".join([*missed, *(f"({name}: *no answer*)" for name in unknown)])


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |".replace("  ", " ") for line in lines)
