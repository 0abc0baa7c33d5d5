"""The records, waivers and known issues of the first release still open whole."""

import gzip
import json
import tomllib
from datetime import date
from pathlib import Path

import pytest

from kernelgate.commands.gate.waiver_file import read_waivers
from kernelgate.gate.waivers import Waiver
from kernelgate.records import read_record, schema
from kernelgate.records.known_issues import read_known_issues
from kernelgate.records.model import PlanLine
from kernelgate.records.reader import records_in

CHECKOUT = Path(__file__).parents[2]
SAMPLES = CHECKOUT / "tests" / "samples" / "format-1"
RECORDS = [*records_in(SAMPLES), *records_in(CHECKOUT / "matrix" / "results")]
#: The example in that release's docs/gate.md.
WAIVERS = """
[[tool.kernelgate.waivers]]
case = "tests/test_gemm.py::test_persistent[*]"
reason = "We do not ship the persistent kernel yet."
expires = 2027-03-31
outcome = "compile-error"
versions = "==0.1.10"
"""


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_record_loses_no_line_and_no_field(path):
    header, *lines = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
    record = read_record(path)
    assert not record.cut_off
    assert header == {"type": "run", "format": 1, **schema.dump(record.run)}
    ids = set()
    for line in lines:
        if line["type"] == "plan":
            assert line == {"type": "plan", **schema.dump(schema.load(PlanLine, line))}
            ids.update(line["cases"])
        else:
            assert line == {"type": "case", **schema.dump(record.results[line["id"]])}
            ids.add(line["id"])
    assert ids == record.results.keys()


@pytest.mark.parametrize("outcome", ["compile-error", "absent", "code", "slower"])
def test_the_documented_waiver_loads(tmp_path, outcome):
    (path := tmp_path / "pyproject.toml").write_text(WAIVERS.replace("compile-error", outcome))
    case, reason = "tests/test_gemm.py::test_persistent[*]", "We do not ship the persistent kernel"
    expected = Waiver(case, f"{reason} yet.", date(2027, 3, 31), outcome, "==0.1.10")
    assert read_waivers(path) == (expected,)


def test_the_known_issues_lose_no_field(tmp_path):
    text = gzip.decompress((SAMPLES / "known-issues.toml.gz").read_bytes()).decode()
    (path := tmp_path / "known-issues.toml").write_text(text, encoding="utf-8")
    assert schema.dump(read_known_issues(path)) == tomllib.loads(text)["issue"]
