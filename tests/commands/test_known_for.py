"""`kernelgate known NEW --from OLD --for PATH`."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from kernelgate.commands.known import bump
from kernelgate.commands.known.bump import Question, describe_bump
from kernelgate.envs.failure import NotOffered
from kernelgate.envs.release_source import release_source
from kernelgate.errors import InputError
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.outcomes import Outcome
from kernelgate.toolchains import TOOLCHAINS

ISSUES = read_known_issues()
EXAMPLE = Path(__file__).parents[2] / "examples" / "compaction" / "src"
RELEASE = {
    "__init__.py": "from . import language\nfrom .jit import compile, Key\nimport tvm",
    "jit.py": """
import enum
def placed(function):
    return lambda *args, loc=None, **kwargs: function(*args, **kwargs)
@placed
def compile(function, target=None): pass
class Key(str, enum.Enum):
    FAST = "fast"
""",
    "language/__init__.py": "from .ops import *\nfrom .served import *",
    "language/ops.py": """
__all__ = ["copy", "fill"]
def copy(a, b): pass
def fill(**options): pass
hidden = 1
""",
    "language/served.py": """
import tilelang.language.rest as rest
def __getattr__(name):
    if name in __all__:
        return getattr(rest, name)
    raise AttributeError(name)
""",
    "language/rest.py": "def thread_return(): pass",
    "made.py": "globals().update(vars(other))",
    "native.cpython-311-x86_64-linux-gnu.so": "",
}


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Every release has the source of RELEASE, and none has a record of its names."""
    for name, text in RELEASE.items():
        (file := tmp_path / "site/tilelang" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    monkeypatch.setattr(bump, "release_source", lambda *args: tmp_path / "site")
    monkeypatch.setattr(bump, "recorded", lambda name: [])
    monkeypatch.chdir(tmp_path)

    def ask(old, new, code=None, target="sm_90a", issues=ISSUES):
        shutil.copytree(EXAMPLE, "src", dirs_exist_ok=True)
        Path("mine.py").write_text(f"import tilelang, tilelang.language as T\n{code}")
        paths = [Path("mine.py" if code else "src")]
        question = Question(f"tilelang-{new}", f"tilelang-{old}", paths, target, tmp_path)
        return describe_bump(question, issues)

    return ask


def test_the_bump_that_repeats_the_atomic_names_its_line(ask):
    lines = (EXAMPLE / "compaction/__init__.py").read_text().splitlines()
    place = f"src/compaction/__init__.py:{['atomic_add' in each for each in lines].index(True) + 1}"
    title = "wrong: A name bound inside an `if` repeats its atomic at every use"
    assert f"Brings 1 silent bug:\n  {title}\n    {place}\n" in ask("0.1.10", "0.1.12")
    assert "Brings no known silent bug." in ask("0.1.10", "0.1.16")
    assert f"Fixes 1 silent bug:\n  {title}: {place}\n" in ask("0.1.12", "0.1.16")


def test_an_issue_is_listed_only_for_its_hardware_and_never_a_pitfall(ask):
    code = (
        "def f():\n T.reduce_max(T.alloc_fragment((8, 8), 'float32')[:, :3], T.atomic_addx4(f.x))"
    )
    nvidia, ascend = (ask("0.1.13", "0.1.16", code, target) for target in ("sm_90a", "ascend"))
    assert ("slice-ignored," in nvidia, "Ascend" in nvidia) == (True, False)
    assert ("slice-ignored," in ascend, "Ascend" in ascend) == (False, True)
    assert "on integers fails in nvcc" not in nvidia


def without_records_of(*versions):
    def rest(listed):
        return tuple(each for each in listed if each not in versions)

    left = (each for each in ISSUES if each.open_since or rest(each.versions))
    return [replace(i, versions=rest(i.versions), recorded=rest(i.recorded)) for i in left]


def test_a_release_with_no_record_inherits_what_its_neighbours_share(ask):
    issues = without_records_of("0.1.11", "0.1.14", "0.1.15")
    code = "def f():\n T.gemm(T.alloc_shared((8, 24)), T.alloc_shared((24, 8)))\n T.alloc_reducer()"
    text = ask("0.1.10", "0.1.15", code, issues=issues)
    assert "0.1.15 has no record, so it inherits the issues that 0.1.13 and 0.1.16 share" in text
    assert "with 8 columns fails an internal check (inherited)" in text
    assert "holds a copy" in text.partition("Keeps")[2]  # Only 0.1.16 is known to fix it.
    assert "May have 1 silent bug, which only one" in ask("0.1.10", "0.1.11", issues=issues)


def test_an_issue_with_no_trigger_may_be_anywhere(ask):
    issues = [replace(each, trigger=()) for each in ISSUES if "atomic-replayed" in each.id]
    assert "anywhere: the list gives it no trigger" in ask("0.1.10", "0.1.12", "1", issues=issues)


@pytest.mark.parametrize(
    ("code", "lacked"),
    [
        ("from tilelang.utils.target import find\nfind()", "tilelang.utils"),
        ("from tilelang.language import gone as g\ng()", "tilelang.language.gone"),
        ("T.copy(T.hidden, 1)", "tilelang.language.hidden"),
        ("getattr(T, 'gone')", "tilelang.language.gone"),
        ("tilelang.Key.SLOW, tilelang.Key.FAST.value", "tilelang.Key.SLOW"),
        ("T.copy(1, b=2, size=3)", "tilelang.language.copy(size=)"),
        ("T.copy(1, 2, 3)", "tilelang.language.copy(argument 3)"),
        ("tilelang.compile(1, loc=1, out=2)", "tilelang.compile(out=)"),
        ("T.fill(anything=1), T.thread_return(), tilelang.tvm.x, tilelang.made.x", None),
        ("from tilelang.native import x\ngetattr(T, f'{x}_y'), getattr(T, 'gone', None)", None),
        ("try:\n from tilelang.gone import x\nexcept ImportError:\n x = T.old\nx.y()", None),
        ("def f():\n assert hasattr(T, 'gone')\n T.gone()", None),
        ("NEW = tilelang.__version__ > '1'\nif NEW:\n T.gone()", None),
    ],
)
def test_missing_names_and_arguments_are_listed_unless_guarded(ask, code, lacked):
    lines = ask("0.1.9", "0.1.16", code).splitlines()
    found = [line.split(" (as does")[0].strip() for line in lines if " (as does" in line]
    assert found == ([lacked] if lacked else [])


def test_what_cannot_be_read_is_said(ask, monkeypatch):
    def unreachable(*args):
        raise NotOffered(Outcome.MACHINE_ERROR, "no index")

    assert "mine.py was NOT read: " in ask("0.1.9", "0.1.16", "def (")
    monkeypatch.setattr(bump, "release_source", unreachable)
    surfaces = {"0.1.9": {"gone": "", "copy": ""}, "0.1.16": {"copy": ""}}
    monkeypatch.setattr(
        bump, "_surface", lambda side: {"tilelang.language": surfaces[side.version]}
    )
    text = ask("0.1.9", "0.1.16", "T.gone(), T.copy()")
    assert "The source of 0.1.16 was NOT read: no index" in text
    assert "tilelang.language.gone: mine.py:2\n  2 names could not be checked: tilelang," in text
    with pytest.raises(InputError, match="does not exist"):
        describe_bump(Question("tilelang-0.1.9", None, [Path("no")], "sm_90a", Path()), ISSUES)


def test_a_release_is_fetched_with_its_own_parts_only(wheelhouse, tmp_path):
    parts = ["nvidia-cutlass-dsl-libs-base==4.7.1", "absent"]
    wheelhouse.add("nvidia-cutlass-dsl", "4.7.1", {}, requires=parts)
    wheelhouse.add("nvidia-cutlass-dsl-libs-base", "4.7.1", {"c/a.py": "1 / 0", "c/b.so": "big"})
    site = release_source(TOOLCHAINS["cutlass-dsl"], "4.7.1", tmp_path / "cache")
    assert {f.name: f.read_text() for f in site.glob("c/*")} == {"a.py": "1 / 0", "b.so": ""}
