"""No token or password reaches a record, a verdict or a bundle."""

from pathlib import Path

import pytest

from kernelgate.records import read_record
from kernelgate.records.scrub import scrub, scrub_id
from kernelgate.records.secrets import mask_code
from support.records import case, record, save

TOKEN = "Zq7PLANTED4xW9mK2vB8nR5t"
GITHUB = "ghp_" + "a1B2" * 9
ROOT = Path("/project")


@pytest.fixture(autouse=True)
def _variables(monkeypatch):
    variables = {"MY_TOKEN": TOKEN, "USE_AUTH": "true", "DB_PASSWORD": "postgres", "HAS_TOKEN": "1"}
    for name, value in (variables | {"MAX_TOKENS": "a128b256", "PLAIN": "PLANTED"}).items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize(
    "message",
    [
        f"401 for {TOKEN}",
        f"assert '{TOKEN[:10]}...{TOKEN[-5:]}' == 'x'",
        f"- {TOKEN[2:20]}",
        "run(['x'], env={'A_B': 'PLANTED', 'HOME': '/x', ...})",
        "run(['x'], env={'UNKNOWN': 'PLANTED...",
        "assert {'PATH': '/bi...PLANTED', 'Z': 'PLANTED'} == {}",
        '{"HOME": "/x", "OTHER": "PLANTED"}',
        "dict_items([('HOME', '/x'), ('OTHER', 'PLANTED')])",
        "HOME=/x\nOTHER=PLANTED too\nPATH=/bin\nLANG=C",
        r"stdout=b'HOME=/x\nOTHER=PLANTED\nPATH=/bin\nLANG=C'",
        "OTHER_TOKEN=xPLANTED9 make",
        "connect(password='a PLANTED b')",
        "{'api_key': 'PLANTED'}",
        "user=me password=PLANTED port=1",
        "['tool', '--password', 'PLANTED']",
        "Authorization: Bearer 12PLANTED3456789",
        "hf_" + "PLANTED" * 5,
        "-----BEGIN RSA PRIVATE KEY-----\nPLANTED",
    ],
)
def test_a_message_loses_its_secret(message):
    masked = scrub(message, ROOT)
    assert "PLANTED" not in masked
    assert TOKEN[-5:] not in masked
    assert scrub(masked, ROOT) == masked


@pytest.mark.parametrize(
    "text",
    [
        "t.py::test_password[num_tokens=128-key=3-token=5-per_token=True-pad_token=eos]",
        "t.py::test_a[true-1-postgres-a128b256-mask-sk-128-password=None]",
        "for debugging consider passing CUDA_LAUNCH_BLOCKING=1",
        "BLOCK_M=64 BLOCK_N=64 NUM_TOKENS=8 {'ACTIVATION': 'relu'}",
        "unexpected token: 'for' in Basic blocks_of_the_loop",
    ],
)
def test_ordinary_text_stays(text):
    assert scrub(text, ROOT) == scrub_id(text, ROOT) == text


@pytest.mark.parametrize(
    "form", ["db://me:{}@host/a", "password={}-n=1", "{{'secret': '{}'}}", GITHUB + "{}"]
)
def test_masked_ids_stay_apart(form):
    ids = [scrub_id(f"t.py::a[{form.format(f'PLANTED{n}')}]", ROOT) for n in (1, 2, 1)]
    assert ids[0] == ids[2] != ids[1]
    assert "PLANTED" not in "".join(ids)
    assert scrub_id(ids[0], ROOT) == ids[0]


def test_an_id_is_the_same_under_another_jobs_token(monkeypatch):
    first = scrub_id(f"t.py::a[{TOKEN}]", ROOT)
    monkeypatch.setenv("MY_TOKEN", TOKEN[::-1])
    assert scrub_id(f"t.py::a[{TOKEN[::-1]}]", ROOT) == first == "t.py::a[<secret:MY_TOKEN>]"


def test_code_loses_only_its_literals():
    code = "login(password=password, api_key=os.environ['K'])\npassword = '{}'"
    assert mask_code(code.format("hunter2")) == code.format("<secret>")


def test_a_run_records_no_secret(project):
    project.write(
        test_a="""
        import os, subprocess, pytest
        def test_env(): assert subprocess.run(["false"], env=dict(os.environ)).returncode == 0
        def test_skip(): pytest.skip("no access with " + os.environ["MY_TOKEN"])
        @pytest.mark.parametrize("password", ["PLANTED1", "PLANTED2"])
        def test_named(password): pass
        @pytest.mark.parametrize("url", ["db://me:PLANTED@host"])
        def test_url(url): assert not url
        """
    )
    project.pytest()
    assert "PLANTED" not in (project.root / "run.jsonl").read_text()
    cases = read_record(project.root / "run.jsonl").cases
    assert [each.outcome for each in cases] == ["wrong", "skipped", "passed", "passed", "wrong"]
    assert cases[-1].rerun.endswith(" 'test_a.py::test_url'")


def test_an_old_record_is_masked_on_the_way_out(project):
    name = "t.py::a[password=PLANTED]"
    project.write(t=f"KEY = '{GITHUB}'")
    save(record(case(name, "passed"), version="4.7.0"), project.root / "old.jsonl")
    save(record(case(name, "wrong", message=f"401 for {TOKEN}")), project.root / "new.jsonl")
    formats = [f"--{kind}=out/{kind}" for kind in ("json", "junit", "markdown")]
    done = project.run("kernelgate", "gate", "old.jsonl", "new.jsonl", *formats)
    assert (done.returncode, "passed -> wrong" in done.stdout) == (1, True)
    project.run("kernelgate", "repro", "new.jsonl", name, "--no-code", "--output=out/bundle")
    project.run("kernelgate", "report", "new.jsonl", "--output=out/report")
    files = {f.name: f.read_text() for f in (project.root / "out").rglob("*") if f.is_file()}
    assert files.keys() >= {"json", "t.py", "good.txt", "matrix.json"}
    assert files["rerun.sh"].endswith(" t.py::a\n")
    assert not [t for t in (done.stdout, *files.values()) if "PLANTED" in t or GITHUB in t]
