"""A module's surface: how it is read, how it is kept, and what the gate makes of two."""

import json
import textwrap

import pytest

from kernelgate.case import evidence
from kernelgate.gate import Verdict, compare
from kernelgate.gate.formats.data import to_json
from kernelgate.gate.formats.markdown import to_markdown
from kernelgate.gate.formats.text import describe
from kernelgate.gate.surface import surface_changes
from kernelgate.records import INSTALL, read_record
from kernelgate.records.merge import merge
from kernelgate.testing import keep_surface
from support.records import case, record, save

MODULE = """
    import enum
    import functools
    import inspect
    from pathlib import Path
    from typing import Any

    from elsewhere import Leaked

    LIMIT = 3
    _MOVED = {"old_name": "copy", "broken": "nothing"}

    def copy(atom, /, src: Path, dst=object(), *more, pred=Path.home(), **options): ...
    def _private(): ...
    copy_up = functools.partial(copy, pred=None)

    class Base(dict):
        def inherited(self, a): ...

    class Tile(Base):
        def __new__(cls, *args): ...
        @functools.wraps(lambda self, rows, cols=1: None)
        def __init__(self, *args): ...
        __init__.__signature__ = inspect.signature(lambda self: None)
        @property
        def size(self): ...

    class Kind(enum.IntEnum):
        ADD = 1

    def __getattr__(name):
        if name not in _MOVED:
            raise AttributeError(name)
        return globals()[_MOVED[name]]
"""


def kept(names, module="m", name="t.py::surface", **run):
    return record(case(name, "passed", target=INSTALL, surface={module: names}), **run)


def changes(old, new):
    return [str(change) for change in surface_changes(kept(old), kept(new))]


def test_names_and_signatures_are_read_without_defaults(tmp_path, monkeypatch):
    (tmp_path / "offering.py").write_text(textwrap.dedent(MODULE))
    (tmp_path / "elsewhere.py").write_text("class Leaked:\n    def member(self): ...")
    monkeypatch.syspath_prepend(tmp_path)
    with evidence.collecting() as attached:
        names = keep_surface("offering")
    assert attached == {"target": "install", "surface": {"offering": names}}
    assert names == {
        "Base": "",
        "Base.inherited": "(self, a)",
        "Kind": "",
        "Kind.ADD": "",
        "LIMIT": "",
        "Leaked": "()",
        "Tile": "(rows, cols=)",
        "Tile.inherited": "(self, a)",
        "Tile.size": "",
        "copy": "(atom, /, src, dst=, *more, pred=, **options)",
        "copy_up": "(atom, /, src, dst=, *more, pred=, **options)",
        "old_name": "(atom, /, src, dst=, *more, pred=, **options)",
    }


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("(a, b)", "(a)", ["parameter gone: b"]),
        ("(a, *, b=)", "(a)", ["parameter gone: b"]),
        ("(a, b)", "(a, c)", ["parameter renamed: b is now c"]),
        ("(a, b)", "(b, a)", ["parameters reordered: a from place 1 to 2, b from place 2 to 1"]),
        ("(a, b=)", "(a, new=, b=)", ["parameters reordered: b from place 2 to 3"]),
        ("(a, b)", "(b)", ["parameter gone: a", "parameters reordered: b from place 2 to 1"]),
        ("(a, b)", "(a, *, b)", ["parameters reordered: b only by name"]),
        ("(a)", "(a, /)", ["parameters reordered: a only by position"]),
        ("(a, b=)", "(a, b)", ["parameter newly required: b"]),
        ("(a)", "(a, *, b)", ["parameter newly required: b"]),
        ("(*args, **kw)", "()", ["parameter gone: *args, **kwargs"]),
        ("(a, b)", "(a, **kw)", ["parameter gone: b"]),
        ("(a, b)", "(*args, **kw)", []),
        ("(a, *, b=)", "(a, **kw)", []),
        ("(a, b)", "(a, b=, c=, *, d=)", []),
        ("(*, a, b)", "(*, b, a)", []),
        ("(a, /)", "(b, /)", []),
        ("(self, a)", "(this, a)", []),
        ("(a, *, b)", "(a, b)", []),
        ("(a)", "", []),
    ],
)
def test_only_what_can_break_a_caller_is_listed(old, new, said):
    assert changes({"f": old}, {"f": new}) == [f"m.f: {each}" for each in said]


def test_a_class_that_is_gone_is_listed_once():
    old = dict.fromkeys(["A", "A.x", "B", "B.x", "B.y", "C", "C.x", "f"], "")
    new = dict.fromkeys(["B", "B.y", "C", "added"], "")
    assert changes(old, new) == ["m.A: gone", "m.B.x: gone", "m.f: gone"]


def test_a_module_that_one_side_did_not_keep_is_not_compared():
    assert surface_changes(kept({"f": ""}), kept({"g": ""}, module="other")) == []
    assert surface_changes(kept({"f": ""}), record(case("t.py::a", "passed"))) == []


@pytest.mark.parametrize("signature", ["(", "*", "(,,=,/,/)", "**", "( * * )", "\x00"])
def test_a_damaged_signature_is_no_crash(signature):
    assert all(said.startswith("m.f: ") for said in changes({"f": "(a)"}, {"f": signature}))


def test_a_loss_enters_no_verdict():
    kernel = case("t.py::kernel", "passed")
    old, new = (record(kernel, *kept({name: ""}).results.values()) for name in "fg")
    assert surface_changes(old, new)
    assert compare(old, new).verdict is Verdict.UPGRADE


def test_the_gate_lists_what_is_removed_or_reordered():
    old, new = kept({"gone": "", "f": "(a, b)"}), kept({"f": "(b, a)"})
    comparison = compare(old, new)
    for output in (describe(comparison), to_markdown(comparison)):
        assert "m.gone" in output
        assert "m.f" in output
    assert len(json.loads(to_json(comparison))["surface"]) == 2


def test_the_surface_survives_the_file_and_a_merge(tmp_path):
    first = read_record(save(kept({"f": "(a, b=)"}, started="1"), tmp_path / "first.jsonl"))
    second = kept({"g": ""}, module="other", name="u.py::surface", started="2")
    (merged,) = merge([first, second, record(case("v.py::kernel", "passed"), started="3")])
    assert merged.surface == {"m": {"f": "(a, b=)"}, "other": {"g": ""}}
