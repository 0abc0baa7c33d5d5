from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate.gate import compare
from kernelgate.gate.bisection import BisectResult, judge_step, search, search_packages
from support.index import index, invoke
from support.records import case, record

__all__ = ["index"]

A = "t.py::a"
GOOD, BAD, UNUSABLE, NO_ANSWER = BisectResult


def judge(good, bad, other):
    return judge_step(compare(good, bad), compare(good, other))


@given(st.lists(st.sampled_from([None, None, UNUSABLE, NO_ANSWER]), max_size=30), st.data())
def test_the_search_ends_on_the_boundary(gaps, data):
    first_bad = data.draw(st.integers(0, len(gaps)))
    truth = [GOOD, *(g or (BAD if n >= first_bad else GOOD) for n, g in enumerate(gaps)), BAD]
    probed = []
    boundary = search(range(len(truth)), lambda number: probed.append(number) or truth[number])
    assert boundary.bad == truth.index(BAD)
    assert boundary.good == max(n for n, finding in enumerate(truth) if finding is GOOD)
    assert [f for _, f in boundary.between] == truth[boundary.good + 1 : boundary.bad]
    assert len(set(probed)) == len(probed)
    assert any(gaps) or len(probed) <= len(gaps).bit_length()


@pytest.mark.parametrize(
    ("cases", "finding"),
    [
        ([case(A, "passed"), case("t.py::b", "wrong")], GOOD),
        ([case(A, "compile-error")], BAD),
        ([case("t.py", "import-error", scope=True)], BAD),
        ([case(".", "import-error", scope=True)], UNUSABLE),
        ([case(".", "machine-error", scope=True)], NO_ANSWER),
        ([case("t.py::b", "passed")], NO_ANSWER),
        ([], NO_ANSWER),
        *(
            ([case(A, outcome)], NO_ANSWER)
            for outcome in ("flaky", "skipped", "compiled", "not-run")
        ),
    ],
)
def test_only_evidence_makes_a_release_good(cases, finding):
    good = record(case(A, "passed"), case("t.py::b", "passed"))
    bad = record(case(A, "wrong"), case("t.py::b", "passed"))
    assert judge(good, bad, record(*cases)) is finding


def test_where_the_bad_end_does_not_import_nor_does_a_bad_release():
    good, broken = record(case(A, "passed")), case(".", "import-error", scope=True)
    assert judge(good, record(broken), record(broken)) is BAD
    assert judge(good, record(broken), record(broken, toolchain=None)) is UNUSABLE
    assert judge(good, record(broken), good) is GOOD


@pytest.fixture
def bisect(project, wheelhouse):
    def bisect(test, releases, good, bad):
        for version, requires in releases.items():
            wheelhouse.add_dsl(version, requires=requires)
        project.write(test_a=f"import cutlass, os, pytest\nV = cutlass.__version__\n{test}")
        project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        ends = [f"cutlass-dsl-{end}" for end in (good, bad)]
        return project.run(
            "kernelgate", "bisect", *ends, "--", "test_a.py", "-okernelgate_preload="
        )

    return bisect


def test_it_steps_over_what_does_not_install_and_confirms_both_sides(bisect):
    releases = {"4.5.0": [], "4.6.0": [], "4.6.1": ["absent"], "4.7.0": [], "4.8.0.dev0": []}
    done = bisect("def test_a(): assert V < '4.7'", releases | {"4.8.0": []}, "4.5.0", "4.8")
    assert done.returncode == 0
    for line in (
        "first bad release: cutlass-dsl-4.7.0",
        "last good release: cutlass-dsl-4.6.0",
        "stepped over: cutlass-dsl-4.6.1 (does not install or import)",
        "cutlass-dsl-4.6.0: good (second run)",
        "cutlass-dsl-4.7.0: bad (second run)",
    ):
        assert line in done.stdout.splitlines()
    assert "dev0" not in done.stdout


@given(st.integers(1, 9), st.data())
def test_the_package_named_is_the_guilty_one_or_needs_it(size, data):
    names = st.sampled_from(packages := list("abcdefghi"[:size]))
    guilty, needs = data.draw(names), data.draw(st.lists(st.tuples(names, names), max_size=3))

    def probe(moved):
        if any(one in moved and other not in moved for one, other in needs):
            return UNUSABLE
        return BAD if guilty in moved else GOOD

    moved, suspects = search_packages(packages, probe)
    assert (probe(moved), probe(moved | {*suspects}), guilty in suspects) == (GOOD, BAD, True)
    assert suspects == [guilty] or all(probe(moved | {each}) is UNUSABLE for each in suspects)


DSL = "nvidia-cutlass-dsl"


def test_a_release_without_an_answer_stays_a_suspect(index):
    index.releases[DSL] = ["4.5.0", "4.6.0", "4.7.0"]
    index.outcome = lambda env: {"4.5.0": "wrong", "4.6.0": "skipped"}.get(env[DSL], "passed")
    code, out = invoke("bisect", "cutlass-dsl-4.7.0", "cutlass-dsl-4.5.0")
    assert (code, "one of cutlass-dsl-4.6.0, cutlass-dsl-4.5.0" in out) == (3, True)


def test_ends_that_a_new_silent_bug_parts_are_not_called_alike(index):
    index.releases[DSL], index.outcome = ["4.6.0", "4.7.0"], lambda env: "compiled"
    code, out = invoke("bisect", "cutlass-dsl-4.6.0", "cutlass-dsl-4.7.0")
    assert (code, "dsl-opt-in-self-loses-state" in out) == (3, True)


def test_a_boundary_that_does_not_repeat_is_not_named(index):
    index.releases[DSL], tries = ["4.5.0", "4.6.0"], ["wrong"]
    index.outcome = lambda env: tries.pop() if tries and env[DSL] == "4.6.0" else "passed"
    code, out = invoke("bisect", "cutlass-dsl-4.5.0", "cutlass-dsl-4.6.0")
    assert (code, "4.6.0 was bad, and its second run says: good" in out) == (3, True)
    assert "first bad release" not in out


@pytest.mark.parametrize("guilty", ["attrs", "lib", DSL, "zipp"])
def test_a_lock_is_bisected_to_the_package_and_then_to_its_release(index, guilty):
    names = ["attrs", "lib", DSL, f"{DSL}-libs-base", "zipp"]
    index.releases = {name: list("1234") for name in names}
    index.requires = lambda env: {f"{DSL}-libs-base": env[DSL]}
    index.outcome = lambda env: "wrong" if env[guilty] >= "3" else "passed"
    for file, version in (("old.txt", 1), ("new.txt", 4)):
        Path(file).write_text("".join(f"{name}=={version}\n" for name in names))
    code, out = invoke("bisect", "old.txt", "new.txt")
    answer = f"first bad package: {guilty} 1 -> 4\nfirst bad release: {guilty}==3\n"
    assert (code, f"{answer}last good release: {guilty}==2\n" in out) == (0, True)


def test_packages_that_only_install_together_are_named_together(index):
    index.requires = lambda env: {DSL: env["lib"]}
    index.outcome = lambda env: "wrong" if env["lib"] == "2" else "passed"
    for version in "12":
        Path(f"{version}.txt").write_text(f"attrs=={version}\nlib=={version}\n{DSL}=={version}")
    code, out = invoke("bisect", "1.txt", "2.txt")
    assert (code, f"no answer apart: lib 1 -> 2; {DSL} 1 -> 2\n" in out) == (3, True)


@pytest.mark.parametrize(
    ("guilty", "first", "answer"),
    [
        ("torch", "2", "\n\nfirst bad release: torch==2\n"),
        ("triton", "2.5", "triton==2.5\nlast good release: triton==2\nit comes with: torch==3\n"),
    ],
)
def test_torch_is_told_from_the_triton_that_it_demands(index, guilty, first, answer):
    index.releases = {"torch": list("1234"), "triton": ["1", "2", "2.5", "3", "4"]}
    index.requires = lambda env: {"triton": env["torch"], "nvidia-cublas": env["torch"]}
    index.outcome = lambda env: "wrong" if env[guilty] >= first else "passed"
    code, out = invoke("bisect", "torch==1", "torch==4")
    assert (code, answer in out) == (0, True)
