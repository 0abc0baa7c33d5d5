import gzip
import json
import socket
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelgate.errors import InputError, MachineError
from kernelgate.records import Mutant, RecordWriter, read_record, reader
from kernelgate.records.merge import merge
from kernelgate.records.outcomes import Outcome
from kernelgate.records.scrub import MAX_MESSAGE, scrub
from support.records import case, record, save

SAMPLE = record(
    case("t.py::a[é]", "passed", seconds={"launch": 0.5}, bound_used=0.25),
    case("t.py::b", "crash", exit_code=0, message="line\u2028break"),
    case("t.py::c", "hang", mutant=Mutant(Outcome.HANG, "t.py::a[é]")),
    packages={"torch": "2.11.0"},
)
HEADER = '{"type": "run", "format": 1, "env": "e"}\n'


@pytest.fixture
def path(tmp_path):
    return save(SAMPLE, tmp_path / "r.jsonl")


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data,
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n\n"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b'{"type"', b'{"later": [1], "type"') + b'{"type": "later"}\n',
    ],
    ids=["as_written", "bom", "crlf", "blank_lines", "no_last_newline", "unknown_fields"],
)
def test_round_trip(path, resave):
    path.write_bytes(resave(path.read_bytes()))
    assert read_record(path) == SAMPLE


def test_gzip(path):
    (zipped := path.with_suffix(".jsonl.gz")).write_bytes(gzip.compress(path.read_bytes()))
    assert read_record(zipped) == SAMPLE


def test_a_record_cut_anywhere_never_gains_a_result(path):
    whole = path.read_bytes()
    planned = whole.index(b'{"type": "case"')
    for end in range(planned, len(whole) - 1):
        path.write_bytes(whole[:end])
        read = read_record(path)
        assert read.results.keys() == SAMPLE.results.keys()
        assert read.results["t.py::c"].outcome == "not-run"
        assert len(read.mutants) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("hello\n", "line 1: not JSON"),
        ("[1]\n", "not a line of a kernelgate record"),
        ('{"type": "case"}\n', "begins with"),
        (HEADER.replace("1", "2"), "upgrade kernelgate"),
        (HEADER * 2, "a second run"),
        (HEADER + '{"type": "ca\n{"type": "x"}\n', "line 2: not JSON"),
        (HEADER + '{"type": "case", "id": "a", "outcome": "fine"}\n', "unknown outcome 'fine'"),
        (HEADER + '{"type": "case", "id": 1, "outcome": "passed"}\n', "id must be of type str"),
        (HEADER + '{"type": "case", "id": "a"}\n', "outcome is missing"),
        (HEADER + '{"type": "case", "id": "a", "outcome": "passed"}\n' * 2, "a second result"),
    ],
)
def test_damage_is_named(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_record(path)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.sampled_from(["id", "outcome", "seconds", "mutant", "phase", "scope", "type"]), values)
def test_no_value_gives_a_traceback(tmp_path_factory, field, value):
    path = tmp_path_factory.getbasetemp() / "fuzzed.jsonl"
    path.write_text(
        HEADER + json.dumps({"type": "case", "id": "a", "outcome": "hang", field: value})
    )
    try:
        assert all(each.outcome == "hang" for each in read_record(path).results.values())
    except InputError as error:
        assert "line 2" in str(error)  # noqa: PT017


def test_the_size_limit_holds_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 2**20)
    (bomb := tmp_path / "r.jsonl.gz").write_bytes(gzip.compress(b" " * 2**21))
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        read_record(bomb)


@pytest.mark.parametrize(
    ("message", "scrubbed"),
    [
        ('File "/home/ada/proj/k.py", line 3', 'File "./k.py", line 3'),
        ("/srv/v/lib/python3.12/site-packages/cutlass/a.py:3", "cutlass/a.py:3"),
        ("cannot open /data/ada/weights.bin", "cannot open .../weights.bin"),
        ("GET https://ada:token@index.example/simple/ failed", "GET <url> failed"),
        ("assert 'X' in environ({'TOKEN': 'secret'})", "assert 'X' in environ(...)"),
        ("nvcc -I/data/ada/include -L/data/ada/lib", "nvcc -I .../include -L .../lib"),
        ("ada at gpu-box-7", "<user> at <host>"),
        ("\x1b[91mgot a/b/c, 1/2\x1b[0m", "got a/b/c, 1/2"),
    ],
)
def test_scrub(monkeypatch, message, scrubbed):
    monkeypatch.setenv("USER", "ada")
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu-box-7")
    assert scrub(message, Path("/home/ada/proj")) == scrubbed


def test_a_full_disk_is_the_machines_fault():
    with pytest.raises(MachineError, match="cannot write the record /dev/full: No space left"):
        RecordWriter(Path("/dev/full"), record().run)


def test_a_record_that_is_being_written_is_not_replaced(tmp_path):
    with closing(RecordWriter(path := tmp_path / "r.jsonl", record().run)) as writer:
        writer.add(case("a.py::x", "passed"))
        with pytest.raises(InputError, match="another run is writing"):
            RecordWriter(path, record().run)
    assert list(read_record(path).results) == ["a.py::x"]
    RecordWriter(path, record().run).close()
    assert not read_record(path).results


def test_a_huge_message_is_cut():
    assert len(scrub("word " * 10**6, Path("/p"))) < MAX_MESSAGE + 50


def test_merge_joins_suites_and_prefers_the_newest():
    older = record(case("a.py::x", "passed"), case("b.py::x", "passed"), started="1")
    newer = record(case("b.py", "crash", scope=True), case("c.py::x", "passed"), started="2")
    (merged,) = merge([newer, older])
    assert list(merged.results) == ["a.py::x", "b.py", "c.py::x"]


def test_merge_keeps_other_hardware_and_other_patches_apart():
    runs = [{}, {"arch": None}, {"version": "4.7.0"}]
    assert len(merge(record(env="cutlass-dsl-4.7", **run) for run in runs)) == 3
