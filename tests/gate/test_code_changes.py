"""What the gate makes of two records' facts of generated code."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgate.gate.finding import Policy, Sides
from kernelgate.gate.rules.code import DRIFT, UNCOMPARED, WORSE, findings
from kernelgate.gate.rules.code import UNREAD as LOST
from kernelgate.records.model import KernelFacts
from support.records import case, record


def kernel(digest=None, name="main", **facts):
    return KernelFacts(name, **{"registers": 32, "digest": digest} | facts)


def code_changes(baseline, candidate):
    by_case = {}
    for finding in findings(Sides(baseline, candidate, Policy())):
        by_case.setdefault(finding.case, []).append(finding)
    return by_case


def changes(old, new, **run):
    """Each side lists the kernels of each case."""
    sides = (
        record(*(case(f"t.py::{n}", "compiled", code=tuple(k)) for n, k in enumerate(side)), **run)
        for side in (old, new)
    )
    return {int(case_id[6:]): found for case_id, found in code_changes(*sides).items()}


def kinds(old, new, **run):
    return {n: [c.kind for c in found] for n, found in changes(old, new, **run).items()}


def compare_kernels(old, new):
    return changes([old], [new]).get(0, ())


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ({}, {"local": 16}, "It uses 16 bytes of local memory, where it used none."),
        ({}, {"local": 8, "spills": 2}, "It spills registers to 8 bytes"),
        ({"local": 64, "spills": 0}, {"local": 72, "spills": 4}, "where it used 64."),
        ({"local": 64}, {"local": 128}, "It uses 128 bytes"),
        ({"async_copies": 8}, {}, "Its async copies to shared memory are gone: it had 8."),
        ({"bulk_loads": 2, "bulk_stores": 1}, {"bulk_stores": 1}, "async copies"),
        ({"mma": 4}, {}, "Its tensor-core instructions are gone: it had 4."),
        ({"wide_mma": 4}, {"mma": 64}, "gave way to mma"),
    ],
)
def test_losses_hold(old, new, sentence):
    (change,) = compare_kernels([kernel(**old)], [kernel(**new)])
    assert change.kind is WORSE
    assert sentence in change.sentence


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"registers": 32}, {"registers": 255}, "registers 32 to 255"),
        ({"async_copies": 8}, {"bulk_loads": 1}, "cp.async 8 to 0, bulk loads 0 to 1"),
        ({"bulk_loads": 1}, {"async_copies": 8}, "cp.async 0 to 8, bulk loads 1 to 0"),
        ({"mma": 64}, {"wide_mma": 4}, "mma 64 to 0, wgmma or tcgen05 0 to 4"),
        ({"local": 16}, {}, "bytes of local memory 16 to 0"),
        ({"local": 8}, {"local": 64}, "bytes of local memory 8 to 64"),
        ({"local": 272}, {"local": 280, "spills": 400}, "bytes of local memory 272 to 280"),
        ({"loads": {"16": 1}}, {"loads": {"4": 4}}, "4-byte loads 0 to 4, 16-byte loads 1 to 0"),
    ],
)
def test_drift_does_not(old, new, words):
    (change,) = compare_kernels([kernel(**old)], [kernel(**new)])
    assert (change.kind, change.sentence) == (DRIFT, f"Changed: {words}.")


FAST, SLOW, OTHER = kernel("a", async_copies=8), kernel("b"), kernel("c", registers=10)
UNREAD = KernelFacts("kernel", unread="its cubin is damaged")


def test_a_side_without_facts_is_neither_unchanged_nor_a_loss():
    assert kinds([[FAST]], [[]]) == kinds([[]], [[FAST]]) == {0: [UNCOMPARED]}
    assert kinds([[UNREAD]], [[FAST]]) == {0: [UNCOMPARED]}
    assert kinds([[UNREAD]], [[UNREAD]]) == {0: [UNCOMPARED]}


def test_a_candidate_whose_code_cannot_be_seen_loses_evidence():
    assert kinds([[FAST]], [[UNREAD]]) == {0: [LOST]}
    assert set(kinds([[FAST, OTHER]], [[UNREAD]])[0]) == {LOST}
    assert kinds([[FAST]], [[]], suites={}) == {0: [LOST]}


def test_only_cases_that_are_good_on_both_sides_are_compared():
    old = record(case("t.py::a", "passed", code=(FAST,)))
    assert not code_changes(old, record(case("t.py::a", "wrong", code=(SLOW,))))
    assert code_changes(old, record(case("t.py::a", "compiled", code=(SLOW,))))


def test_every_case_of_a_kernel_is_held():
    assert kinds([[FAST], [FAST]], [[SLOW], [SLOW]]) == {0: [WORSE], 1: [WORSE]}


def test_a_renamed_kernel_is_still_compared():
    assert kinds([[FAST, OTHER]], [[replace(SLOW, name="new"), OTHER]]) == {0: [WORSE]}


def test_a_loss_shows_although_the_result_is_the_code_of_another_case():
    assert kinds([[SLOW], [FAST]], [[SLOW], [SLOW]]) == {1: [WORSE]}


def test_the_same_kernels_in_other_cases_never_hold():
    found = kinds([[FAST], [SLOW]], [[SLOW], [FAST]])
    assert found == {0: [UNCOMPARED]}  # Only the first would have been a loss.


@pytest.mark.parametrize(("declared", "kind"), [(True, WORSE), (False, UNCOMPARED)])
def test_a_change_between_two_known_kernels_counts_if_the_case_declared_them(declared, kind):
    fast, slow = (replace(code, declared=declared) for code in (FAST, SLOW))
    assert kinds([[fast], [slow], [fast]], [[fast], [slow], [slow]]) == {2: [kind]}


def test_a_kernel_that_one_side_compiled_and_then_loaded_is_compared():
    assert WORSE in kinds([[FAST, FAST]], [[SLOW]])[0]


def test_kernels_that_cannot_be_told_apart_are_not_guessed_at():
    assert set(kinds([[FAST, OTHER]], [[SLOW]])[0]) == {UNCOMPARED}


KERNELS = st.builds(
    kernel,
    local=st.sampled_from([0, 16, 200]),
    spills=st.sampled_from([None, 0, 3, 9]),
    **dict.fromkeys(["async_copies", "bulk_loads", "mma", "wide_mma"], st.integers(0, 2)),
)


@settings(max_examples=200)
@given(st.data(), st.lists(KERNELS, min_size=1, max_size=4))
def test_a_loss_is_found_and_none_made_up_whichever_worker_memoised_a_kernel(data, pool):
    old = [replace(code, digest=f"old{n}") for n, code in enumerate(pool)]
    new = [replace(code, digest=f"new{n}") for n, code in enumerate(pool)]
    numbers = st.lists(st.integers(0, len(pool) - 1), min_size=1, unique=True)
    needs = data.draw(st.lists(numbers, min_size=1, max_size=6))

    def run(kernels):
        memos = [set(), set(), set()]
        for wanted in needs:
            memo = data.draw(st.sampled_from(memos))
            yield [kernels[n] for n in wanted if n not in memo]
            memo.update(wanted)

    for same in (old, new):
        found = kinds(list(run(old)), list(run(same)))
        assert {each for listed in found.values() for each in listed} <= {UNCOMPARED}
    lost = data.draw(st.sampled_from(sorted({n for wanted in needs for n in wanted})))
    new[lost] = replace(new[lost], local=1000)
    found = kinds(list(run(old)), list(run(new)))
    assert any(WORSE in listed for listed in found.values())
