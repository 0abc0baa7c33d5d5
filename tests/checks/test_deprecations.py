"""A toolchain's deprecation warnings reach the record with the user's line, and the verdict."""

from kernelgate.gate.verdict import Verdict, compare
from support.dsl import write_dsl
from support.records import case, record, save

TOOLCHAIN = """
import logging, warnings
from warnings import warn
from typing_extensions import deprecated

def _inner(text, category): warnings.warn(text, category, stacklevel=3)
def old(text="old() goes away", category=DeprecationWarning): _inner(text, category)
def instance(): warn(FutureWarning(f"{object()} will change"))
def explicit(): warnings.warn_explicit("explicit", PendingDeprecationWarning, "elsewhere.py", 1)
def logged(): logging.getLogger("cutlass").warning("logged() is deprecated")

@deprecated("use another")
def decorated(): pass
"""
CASES = """\
import warnings, cutlass, pytest, torch
cutlass.old("at import")
def test_first(): pass
def test_ignored(): cutlass.old(); cutlass.old()
def test_instance(): cutlass.instance()
def test_explicit(): cutlass.explicit()
def test_logged(): cutlass.logged()
def test_decorated(): cutlass.decorated()
def test_in_words(): cutlass.old("it is deprecated", UserWarning)
@pytest.mark.filterwarnings("error")
def test_error(): pytest.raises(DeprecationWarning, cutlass.old)
def test_other_category(): cutlass.old("slow", UserWarning)
def test_own(): warnings.warn("mine", DeprecationWarning)
def test_many():
    for number in range(50): cutlass.old(f"{number} " * 1000)
def test_the_warning_keeps_its_place():
    with pytest.warns() as caught:
        cutlass.old()
        warnings.warn("mine")
    assert [(each.filename, each.lineno) for each in caught] == [(__file__, 18), (__file__, 19)]
def scripted(x: int):
    warnings.warn("mine")
    return x
def test_torchscript(): assert torch.jit.script(scripted)(1) == 1
"""


def test_warnings_are_recorded_under_any_filter_and_go_their_usual_way(project):
    write_dsl(project.root, code=TOOLCHAIN)
    project.write(test_mine=CASES)
    output = project.pytest("-W", "ignore", preload="torch cutlass").stdout
    found = {
        name: (project.case(name).extra or {}).get("deprecations") for name in project.outcomes
    }
    many = found.pop("test_many")
    assert found == {
        "test_first": ["test_mine.py:2: at import"],
        "test_ignored": ["test_mine.py:4: old() goes away"],
        "test_instance": ["test_mine.py:5: <object object at 0x...> will change"],
        "test_explicit": ["test_mine.py:6: explicit"],
        "test_logged": ["test_mine.py:7: logged() is deprecated"],
        "test_decorated": ["test_mine.py:8: use another"],
        "test_in_words": ["test_mine.py:9: it is deprecated"],
        "test_error": ["test_mine.py:11: old() goes away"],
        "test_other_category": None,
        "test_own": None,
        "test_the_warning_keeps_its_place": ["test_mine.py:18: old() goes away"],
        "test_torchscript": None,
    }
    assert len(many) == 20
    assert max(map(len, many)) < 330
    assert set(project.outcomes.values()) == {"passed"}
    assert "warnings summary" not in output


def warning(case_id, *texts):
    return case(case_id, "passed", extra={"deprecations": list(texts)})


def test_the_verdict_lists_each_new_warning_once_and_does_not_block(project):
    old = record(warning("a", "k.py:1: known"), warning("b"), warning("c"))
    new = record(
        warning("a", "k.py:2: fresh"),
        warning("b", "k.py:1: known", "k.py:2: fresh"),
        case("c", "passed", extra={"deprecations": 1}),
        version="4.9.0",
    )
    comparison = compare(old, new)
    assert comparison.verdict is Verdict.UPGRADE
    assert [f.text for each in comparison.differences for f in each.findings] == ["k.py:2: fresh."]
    files = save(old, project.root / "old.jsonl"), save(new, project.root / "new.jsonl")
    output = project.run("kernelgate", "gate", *files).stdout
    assert "k.py:2: fresh. In a" in output.partition("What breaks next")[2]
    assert "k.py:1" not in output
