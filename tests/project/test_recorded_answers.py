"""Each wrong-result entry matches the wrong answers on record, and no other answer."""

from dataclasses import replace

import pytest

from kernelgate.commands.known.pinned import recorded
from kernelgate.records.known_issues import explain, read_known_issues
from kernelgate.records.outcomes import Outcome
from kernelgate.records.wrong_answers import NUMBER, answer_of, map_of

# A race's answers are held to the record too, since they confirm it on another release.
WRONG = [replace(i, race=False) for i in read_known_issues() if i.outcome is Outcome.WRONG]


@pytest.fixture(scope="module")
def sightings():
    """By issue, the recorded cases that it explains, each with its toolchain."""
    found = {issue.id: [] for issue in WRONG}
    for name in {issue.toolchain for issue in WRONG}:
        for record in recorded(name):
            for case in (each for each in record.cases if each.outcome is Outcome.WRONG):
                if issue := explain(WRONG, case, record.run.toolchain):
                    found[issue.id].append((case, record.run.toolchain))
    return found


def is_race(issue):
    return any("*" in answer for answer in issue.answers)


def changed_answers(answer):
    """The answer with one number changed, for each of its numbers, and then another ending."""
    for number in NUMBER.finditer(answer):
        yield f"{answer[: number.start()]}777777{answer[number.end() :]}"
    yield f"{answer} and more"


@pytest.mark.parametrize("issue", WRONG, ids=lambda issue: issue.id)
def test_another_wrong_answer_is_not_known(sightings, issue):
    assert sightings[issue.id]
    for case, toolchain in sightings[issue.id]:
        answer = answer_of(case)
        others = [replace(case, message=text) for text in changed_answers(answer)]
        if case.error_map and not is_race(issue):
            others.append(replace(case, error_map=replace(case.error_map, rows=("#.#.#",))))
        known = [each.message for each in others if explain(WRONG, each, toolchain)]
        # Only the numbers that a race leaves open may change.
        assert len(known) <= max(each.count("*") for each in issue.answers), known
        assert len(known) < len(others) - 1 or not known


def test_no_race_leaves_open_the_value_or_the_place_of_a_repeatable_wrong_element():
    got = [answer for issue in WRONG for answer in issue.answers if " got " in answer]
    assert [answer for answer in got if "*" in answer.partition("(")[0]] == []


def test_the_listed_answers_are_those_on_record(sightings):
    """A failure here prints the values for a new entry. A race may list more ways to end."""
    for issue in (each for each in WRONG if not is_race(each)):
        cases = [case for case, _ in sightings[issue.id]]
        assert set(issue.answers) == set(map(answer_of, cases)), issue.id
        assert set(issue.error_maps) == set(map(map_of, cases)) - {None}, issue.id
