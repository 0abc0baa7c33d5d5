import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate.gate import compare
from kernelgate.gate.bisection import BisectResult, judge_step, search
from support.records import case, record

A = "t.py::a"
GOOD, BAD, UNUSABLE, NO_ANSWER = BisectResult


def judge(good, bad, other):
    return judge_step(compare(good, bad), compare(good, other))


@given(st.lists(st.sampled_from([None, None, UNUSABLE, NO_ANSWER]), max_size=30), st.data())
def test_the_search_ends_on_the_boundary(gaps, data):
    first_bad = data.draw(st.integers(0, len(gaps)))
    truth = [GOOD, *(g or (BAD if n >= first_bad else GOOD) for n, g in enumerate(gaps)), BAD]
    probed = []
    boundary = search(truth, lambda number: probed.append(number) or truth[number])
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


def test_a_release_without_an_answer_stays_a_suspect(bisect):
    test = "@pytest.mark.skipif(V == '4.6.0', reason='')\ndef test_a(): assert V > '4.6'"
    done = bisect(test, dict.fromkeys(["4.5.0", "4.6.0", "4.7.0"], ()), "4.7.0", "4.5.0")
    assert done.returncode == 3
    assert "one of cutlass-dsl-4.6.0, cutlass-dsl-4.5.0" in done.stdout


def test_a_boundary_that_does_not_repeat_is_not_named(bisect, tmp_path):
    test = f"""def test_a():
    if V == '4.6.0':
        with open({str(tmp_path / "tries")!r}, 'a') as tries:
            tries.write('x')
            assert tries.tell() > 2"""
    done = bisect(test, dict.fromkeys(["4.5.0", "4.6.0"], ()), "4.5.0", "4.6.0")
    assert done.returncode == 3
    assert "4.6.0 was bad, and its second run says: good" in done.stdout
    assert "first bad release" not in done.stdout
