"""Generated programs are valid, cover the grammar, and keep their meaning."""

import ast
import contextlib
import functools
import hashlib
import operator
from dataclasses import replace

import pytest

from kernelgate.fuzz.arithmetic import COMPARISONS, Undefined
from kernelgate.fuzz.edits import apply, edits, size
from kernelgate.fuzz.expressions import binary, cast
from kernelgate.fuzz.interpret import answers, initial
from kernelgate.fuzz.program import COL, ROW, TILE, Buffer, Node, Program, body, const
from kernelgate.fuzz.program import from_json as loaded
from kernelgate.fuzz.program import to_json as saved
from kernelgate.fuzz.script import script
from kernelgate.records import Identity
from kernelgate.records.known_issues import read_known_issues
from kernelgate.suites.generated.languages import FINGERPRINT, LANGUAGES

SEEDS = range(16)
X = Buffer("x", "int32", (3, 5), tuple(range(-8, 9)), padding=2)
I, J, B = (Node(op, "int32") for op in ("row", "col", "block"))  # noqa: E741
V, R, C = (Node("var", "int32", name=f"v{axes}", value=axes) for axes in (TILE, ROW, COL))
K = Node("counter", "int32", name="k")
COPY = Node("copy", args=(const(0), const(2)), name="x", target=V)


@functools.cache
def programs(name):
    return [LANGUAGES[name].program(seed, LANGUAGES[name].triggers) for seed in SEEDS]


def assign(target, value):
    return Node("assign", args=(value,), target=target)


def stored(*statements, value=V, **fields):
    """Runs the statements on one tile of 4 by 4, which starts as a ragged window of X."""
    store = Node("store", args=(value,), name="y")
    buffers = (X, Buffer("y", "int32", (4, 4), (77,)))
    program = Program(1, 4, 4, 32, buffers=buffers, body=body(COPY, *statements, store))
    return answers(replace(program, **fields))["y"]


def test_a_seed_keeps_its_meaning():
    """After a change to the generator or an emitter, put the new value into the suite."""
    scripts = [script(LANGUAGES[n].emitter(p), "sm_90a") for n in LANGUAGES for p in programs(n)]
    assert hashlib.sha256("".join(scripts).encode()).hexdigest()[:16] == FINGERPRINT


@pytest.mark.parametrize("name", LANGUAGES)
def test_programs_have_answers_and_every_kind_of_statement(name):
    language, kinds = LANGUAGES[name], set()
    for program in programs(name):
        assert answers(program)
        assert loaded(saved(program)) == program
        assert not any(trigger(program) for trigger in language.triggers.values())
        ast.parse(language.emitter(program).source("sm_90a"))
        kinds |= {node.op for node in program.body.walk()}
    wanted = {kind for shape in language.emitter.dialect.geometries for kind in shape.statements}
    for seed in range(len(SEEDS), 96):  # The rest of the suite's seeds, as far as they are needed.
        if wanted - kinds:
            kinds |= {node.op for node in language.program(seed, language.triggers).body.walk()}
    assert kinds >= wanted


@pytest.mark.parametrize("name", LANGUAGES)
def test_an_edit_gives_a_program_that_is_refused_or_can_be_written(name):
    operands = [p for p in programs(name) if p.body.find("reduce", "dot", "exchange")]
    program, valid = min(operands, key=size), 0
    for edit in edits(program):
        with contextlib.suppress(Undefined):
            if answers(edited := apply(program, [edit])):
                ast.parse(LANGUAGES[name].emitter(edited).kernel())
                valid += 1
    assert valid > 20


def test_only_the_issues_of_the_version_are_steered_round():
    language, issues = LANGUAGES["tilelang"], read_known_issues()
    old, new = (Identity("tilelang", version) for version in ("0.1.9", "0.1.16"))
    fixed = {"tilelang-round-ties-away", "tilelang-half-rounding"}
    assert fixed <= set(language.avoided(issues, old))
    assert not fixed & set(language.avoided(issues, new))
    assert fixed & set(language.avoided(issues, old, rediscover=True)) == {"tilelang-half-rounding"}
    assert set(language.avoided([], new)) == set(language.triggers)


def test_tile_statements_mean_what_torch_computes():
    tile = stored()
    assert tile[:3, :3].equal(initial(X)[:, 2:])
    assert not tile[3].any()
    assert not tile[:, 3].any()
    scan = Node("scan", args=(V,), value=1, form="reverse", target=V)
    assert stored(scan).equal(tile.flip(1).cumsum(1).flip(1).int())
    least = Node("reduce", args=(V,), form="min", target=C)
    assert stored(least, value=C)[2].equal(tile.amin(0))
    mirror = Node("exchange", args=(V, binary("sub", const(3), I)), value=0, target=V)
    assert stored(mirror).equal(tile.flip(0))


def test_each_thread_runs_its_own_trips():
    counter = replace(K, value=ROW)
    add = assign(R, binary("add", R, counter))
    loop = Node("for", args=(I, const(0), body(add)), value=-1, target=counter)
    result = stored(assign(R, const(0)), loop, value=R, per_thread=True)
    assert result[:, 0].tolist() == [0, 1, 3, 6]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        (Node("store", args=(V,), name="y"), "a second store"),
        (
            Node("if", args=(binary("lt", B, 0), body(assign(V, binary("mod", V, 0))), body())),
            "a divisor",
        ),
        (Node("if", args=(binary("lt", I, 2), body(), body())), "a branch on a tile"),
        (Node("exchange", args=(V, binary("add", J, 1)), value=1, target=V), "out of bounds"),
        (assign(V, R), "no value"),
    ],
    ids=["race", "dead_code", "divergence", "bounds", "unset"],
)
def test_a_program_with_no_single_answer_is_refused(statement, reason):
    with pytest.raises(Undefined, match=reason):
        stored(statement)


def test_a_loop_that_is_left_skips_the_rest_of_a_trip_or_all_trips():
    counter = replace(K, value=ROW)
    totals = {}
    for form in ("break", "continue"):
        leave = Node("leave", args=(binary("eq", counter, I),), form=form)
        inner = body(leave, assign(R, binary("add", R, counter)))
        loop = Node("for", args=(const(0), const(4), inner), value=1, target=counter)
        totals[form] = stored(assign(R, const(0)), loop, value=R, per_thread=True)[:, 0].tolist()
    assert totals == {"break": [0, 0, 1, 3], "continue": [6, 5, 4, 3]}


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_only_inequality_holds_for_a_nan(comparison):
    one = const(1, "float32")
    test = Node("unordered", "bool", (binary("lt", I, 9), one, one), form=f"{comparison} nan")
    assert stored(value=cast(test, "int32")).unique().tolist() == [comparison == "ne"]


@pytest.mark.parametrize("form", ["and", "or", "xor"])
def test_bitwise_atomics_fold_every_element_into_the_cell(form):
    cell = Buffer("z", "int32", (1,), (-6,))
    atomic = Node("atomic", args=(const(0), binary("or", V, 4)), name="z", value=TILE, form=form)
    got = answers(Program(1, 4, 4, 32, buffers=(X, cell), body=body(COPY, atomic)))["z"]
    terms = (stored() | 4).flatten().tolist()
    assert got.item() == functools.reduce(getattr(operator, f"__{form}__"), terms, -6)
