"""Records that are cut off or too large."""

import gzip

import pytest

from kernelgate.errors import InputError
from kernelgate.records import read_record, reader
from support.records import case, record, save

WHOLE = record(*(case(f"t.py::a[{n}]", "wrong", message=f"é {n**9}") for n in range(40)))


def test_a_gzip_cut_anywhere_is_read_up_to_the_cut_and_marked(tmp_path):
    packed = gzip.compress(save(WHOLE, tmp_path / "r.jsonl").read_bytes())
    path, answered = tmp_path / "r.jsonl.gz", []
    for end in range(len(packed) // 2, len(packed), 3):
        path.write_bytes(packed[:end])
        read = read_record(path)
        assert read.cut_off
        done = [each for each in read.cases if each.outcome != "not-run"]
        assert done == WHOLE.cases[: len(done)]
        answered.append(len(done))
    assert answered == sorted(answered)
    assert answered[0] < answered[-1] == 40


def test_a_gzip_cut_inside_its_first_line_is_refused(tmp_path):
    packed = gzip.compress(save(WHOLE, tmp_path / "r.jsonl").read_bytes())
    (path := tmp_path / "r.jsonl.gz").write_bytes(packed[:12])
    with pytest.raises(InputError, match="cut off before its first line"):
        read_record(path)


def test_a_cut_inside_a_character(tmp_path):
    path = save(WHOLE, tmp_path / "r.jsonl")
    data = path.read_bytes().replace(rb"\u00e9", "é".encode())
    path.write_bytes(data[: data.rindex("é".encode()) + 1])
    read = read_record(path)
    assert read.cut_off
    assert [each.outcome for each in read.cases] == ["wrong"] * 39 + ["not-run"]


@pytest.mark.parametrize("name", ["r.jsonl", "r.jsonl.gz"])
def test_a_huge_file_is_refused_unread(tmp_path, name):
    with (tmp_path / name).open("wb") as sparse:
        sparse.truncate(reader.MAX_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 128 MiB"):
        read_record(tmp_path / name)


def test_too_many_lines_are_refused(tmp_path):
    (path := tmp_path / "r.jsonl.gz").write_bytes(gzip.compress(b"\n" * (reader.MAX_LINES + 1)))
    with pytest.raises(InputError, match="over the limit of 1,000,000 lines"):
        read_record(path)


@pytest.mark.parametrize("number", ["NaN", "1e999", "1" + "0" * 400])
def test_a_number_that_no_page_could_hold_is_refused(tmp_path, number):
    path = save(record(case("a", "passed", bound_used=0.5)), tmp_path / "r.jsonl")
    path.write_text(path.read_text().replace("0.5", number))
    with pytest.raises(InputError, match="line 3: bound_used must be finite"):
        read_record(path)
