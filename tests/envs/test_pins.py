"""Pins files, as people save them."""

from pathlib import Path

import pytest

from kernelgate.envs.pins import urls
from kernelgate.envs.pins.model import Pins
from kernelgate.envs.sides import (
    ParseContext,
    choose_toolchain,
    moved,
    read_added,
    read_side,
    to_spec,
)
from kernelgate.envs.spec import SuiteSource
from kernelgate.errors import InputError
from support.sources import commit, write_project

PYTHON = ParseContext({"python_version": "3.12", "python_full_version": "3.12.3"})
PYPI = 'source = { registry = "https://pypi.org/simple" }'
COMMIT = "ab" * 20

UV_LOCK = f"""
version = 1

[[package]]
name = "mine"
version = "1"
source = {{ editable = "." }}
dependencies = [
    {{ name = "numpy", version = "1.26", marker = "python_full_version < '3.12'" }},
    {{ name = "numpy", version = "2.5", marker = "python_full_version >= '3.12'" }},
    {{ name = "colorama", marker = "sys_platform == 'win32'" }},
]
[package.optional-dependencies]
gpu = [{{ name = "nvidia-cutlass-dsl", extra = ["cu13"] }}]
docs = [{{ name = "sphinx" }}]
[package.dev-dependencies]
dev = [{{ name = "aid" }}]

[[package]]
name = "aid"
version = "3"
source = {{ git = "https://example.invalid/aid?subdirectory=py&branch=main#{COMMIT}" }}

[[package]]
name = "colorama"
version = "0.4"
{PYPI}

[[package]]
name = "numpy"
version = "1.26"
{PYPI}

[[package]]
name = "numpy"
version = "2.5"
{PYPI}

[[package]]
name = "nvidia-cutlass-dsl"
version = "4.7.0"
{PYPI}
wheels = [{{ url = "https://example.invalid/dsl%2B1.whl", hash = "sha256:77" }}]
[package.optional-dependencies]
cu13 = [{{ name = "nvidia-cutlass-dsl-libs-cu13" }}]

[[package]]
name = "nvidia-cutlass-dsl-libs-cu13"
version = "4.7.0"
source = {{ registry = "https://example.invalid/simple" }}

[[package]]
name = "sphinx"
version = "9"
{PYPI}
"""

PYLOCK = f"""
lock-version = "1.0"
extras = ["gpu"]
dependency-groups = ["default", "docs"]
default-groups = ["default"]

[[packages]]
name = "tilelang"
version = "0.1.9"
marker = "'gpu' in extras"
wheels = [{{ name = "t.whl", url = "https://example.invalid/t", hashes = {{ sha256 = "77" }} }}]

[[packages]]
name = "aid"
marker = "'default' in dependency_groups"
vcs = {{ type = "git", url = "https://example.invalid/aid", commit-id = "{COMMIT}" }}

[[packages]]
name = "sphinx"
version = "9"
marker = "'docs' in dependency_groups"

[[packages]]
name = "nvidia-cublas"
version = "13"
"""

PYPROJECT = """
[project]
name = "My_Project"
dependencies = ["numpy>=2", "colorama; sys_platform == 'win32'"]
[project.optional-dependencies]
gpu = ["TileLang==0.1.9"]
all = ["my-project[gpu]", "scipy"]
[dependency-groups]
test = ["einops"]
dev = [{include-group = "test"}]
"""


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def read(argument, context=PYTHON):
    """What is required, and what only limits."""
    deps = read_side(argument, context).pins.deps
    return tuple({str(n) for n in deps if n.constraint is kind} for kind in (False, True))


@pytest.mark.parametrize(
    "content",
    [
        "nvidia-cutlass-dsl==4.7.0",
        "# pins\r\n\r\nNVIDIA_Cutlass.DSL == 4.7.0  # why\r\n",
        b"\xef\xbb\xbfnvidia-cutlass-dsl==4.7.0\n",
        "nvidia-cutlass-dsl==4.7.0\r\n".encode("utf-16"),
        "# caf\xe9\nnvidia-cutlass-dsl (==4.7.0)".encode("latin-1"),
        "nvidia-cutlass-dsl==4.7.0 \\\r\n  --hash=sha256:aa \\\r\n  --hash sha256:bb\r\n  # via x",
        "nvidia-cutlass-dsl==4.7.0 ; python_version >= '3.12' --hash=sha256:aa",
        'nvidia-cutlass-dsl==4.6.0;python_version<"3.12"\nnvidia-cutlass-dsl==4.7.0',
        "nvidia-cutlass-dsl==4.7.0; platform_release != 'a/b'",
        "--require-hashes\nnvidia-cutlass-dsl\nnvidia-cutlass-dsl==4.7.0\\",
    ],
)
def test_one_pin_in_many_spellings(content):
    assert read(write("pins.txt", content)) == ({"nvidia-cutlass-dsl==4.7.0"}, set())


def test_includes_options_and_variables(monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    write("req/my base.txt", "tilelang[nvcc]\n-c ../limits.txt\n-f wheels\n--pre")
    write("req/wheels/none", "")
    write("limits.txt", "tilelang==0.1.9\nnumpy<2")
    write("all.txt", '-r "req/my base.txt"\n--extra-index-url=https://${TOKEN}@example.invalid')
    assert read("all.txt") == ({"tilelang[nvcc]==0.1.9"}, {"numpy<2"})
    assert set(read_side("all.txt", PYTHON).pins.options) == {
        "--pre",
        f"--find-links={Path('req/wheels').resolve()}",
        "--extra-index-url=https://secret@example.invalid",
    }


def test_a_constraints_file_only_limits():
    assert read(write("constraints.txt", "tilelang==0.1.9")) == (set(), {"tilelang==0.1.9"})


def test_paths_and_urls(tmp_path):
    write_project(tmp_path, "mine", "1", {})
    wheel = write("w/tilelang-0.1.9-py3-none-any.whl", "")
    write("pins.txt", f"-e .[test]\n{wheel}\n-e git+https://example.invalid/a.git@v1#egg=A_b")
    assert read("pins.txt")[0] == {
        f"{tmp_path}[test]",
        f"tilelang @ {(tmp_path / wheel).as_uri()}",
        "a-b @ git+https://example.invalid/a.git@v1#egg=A_b",
    }


@pytest.mark.parametrize(
    "save", [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_uv_lock(save):
    required, limits = read(write("uv.lock", save(UV_LOCK)))
    aid = f"aid @ git+https://example.invalid/aid@{COMMIT}#subdirectory=py"
    assert required == {"numpy==2.5", "nvidia-cutlass-dsl[cu13]==4.7.0", aid}
    assert limits == {"nvidia-cutlass-dsl-libs-cu13==4.7.0", "colorama==0.4", "sphinx==9"}
    pins = read_side("uv.lock", PYTHON).pins
    assert pins.options == ("--extra-index-url=https://example.invalid/simple",)
    dsl = pins.find("nvidia-cutlass-dsl")
    assert (dsl.hashes, dsl.files) == (("77",), ("dsl+1.whl",))
    assert "sphinx==9" in read("uv.lock[gpu,docs]")[0]


def test_pylock():
    required, limits = read(write("pylock.toml", PYLOCK))
    assert required == {"tilelang==0.1.9", f"aid @ git+https://example.invalid/aid@{COMMIT}"}
    assert limits == {"nvidia-cublas==13"}
    assert "sphinx==9" in read("pylock.toml[docs]")[0]


def test_pyproject_takes_the_extra_with_the_toolchain():
    write("pyproject.toml", PYPROJECT)
    assert read("pyproject.toml")[0] == {"numpy>=2", "tilelang==0.1.9", "einops"}
    assert read("pyproject.toml[all]")[0] == {"numpy>=2", "tilelang==0.1.9", "scipy"}


def test_pyproject_follows_uvs_sources():
    source = '[tool.uv.sources]\ntilelang = { git = "https://example.invalid/t", tag = "v2" }'
    write("pyproject.toml", PYPROJECT + source)
    assert "tilelang @ git+https://example.invalid/t@v2" in read("pyproject.toml")[0]


def test_a_project_under_src_comes_with_its_pins(tmp_path):
    write_project(tmp_path, "mine", "1", {"mine/__init__.py": ""}, ["tilelang==0.1.9"])
    assert read("pyproject.toml")[0] == {"tilelang==0.1.9", str(tmp_path)}


def test_a_revision_has_its_own_includes_and_wheels(tmp_path, monkeypatch):
    wheel = write("sub/aid-1-py3-none-any.whl", "old")
    write("sub/pins.txt", "-r base.txt\naid-1-py3-none-any.whl")
    write("sub/base.txt", "tilelang==0.1.9")
    commit(tmp_path)
    write("sub/base.txt", "tilelang==0.1.10")
    write(wheel, "new")
    monkeypatch.chdir("sub")
    side = read_side("main:pins.txt", ParseContext(cache=tmp_path / "cache"))
    assert (side.label, side.pins.find("tilelang").specifier) == ("main:pins.txt", "==0.1.9")
    assert Path(side.pins.find("aid").url.removeprefix("file://")).read_text() == "old"
    with pytest.raises(InputError, match=r"cannot read absent:pins\.txt"):
        read_side("absent:pins.txt", PYTHON)


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.txt", "numpy\ntilelang=0.1.9", "line 2: 'tilelang=0.1.9' is not a requirement"),
        ("a.txt", "<<<<<<< HEAD", "line 1"),
        ("a.txt", "-r a.txt", "includes itself"),
        ("a.txt", "-r b.txt", "cannot read b.txt"),
        ("a.txt", "-r https://user:secret@example.invalid/b.txt", "from a URL"),
        ("a.txt", "--frobnicate https://user:secret@example.invalid/x", "unrecognized"),
        ("a.txt", "./absent.whl", "no file or folder"),
        ("a.toml", "[project", "not TOML"),
        ("a.toml", "[project]\ndependencies = 'tilelang'", "must be a list"),
        ("a.toml", "project = 1", "wrong type"),
        ("a.toml", PYPROJECT.replace("scipy", "tilelang<1"), r"as in 'a.toml\[gpu\]'"),
        ("uv.lock", UV_LOCK.replace("version = 1\n", "version = 2\n"), "upgrade kernelgate"),
        ("uv.lock", "[[package]]\nversion = '1'", "'name' is missing"),
        ("poetry.lock", "[[package]]\n[metadata]\ncontent-hash = ''", "Poetry"),
    ],
)
def test_what_cannot_be_read_says_why(name, content, complaint):
    with pytest.raises(InputError, match=complaint) as raised:
        read_side(write(name, content), PYTHON)
    assert "secret" not in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "leaf"),
    [
        ("git+https://me:tok%40en@example.invalid/org/tilelang.git@fix/a#egg=x", "tilelang@fix/a"),
        ("git+ssh://git@example.invalid/org/tilelang", "tilelang"),
        ("https://example.invalid/a/t-1%2Bx.whl?token=secret", "t-1+x.whl"),
        ("https://secret@example.invalid", ""),
    ],
)
def test_only_the_leaf_of_a_url_is_shown(url, leaf):
    assert urls.leaf(url) == leaf


@pytest.mark.parametrize(
    ("old", "new", "toolchain"),
    [
        ("tilelang==1\nnvidia-cutlass-dsl==1", "tilelang==2\nnvidia-cutlass-dsl==1", "tilelang"),
        ("tilelang==1\ntriton==1", "tilelang==2\ntriton==2", "tilelang"),
        ("tilelang==1\ntriton==1", "tilelang==1\ntriton==2", "triton"),
        ("numpy", "numpy", None),
    ],
)
def test_the_toolchain_under_test_is_the_one_that_moves(old, new, toolchain):
    sides = [read_side(write(n, text), PYTHON) for n, text in (("a.txt", old), ("b.txt", new))]
    chosen = choose_toolchain(sides, Pins(), None, SuiteSource.BUILT_IN)
    assert getattr(chosen, "name", None) == toolchain


def test_the_built_in_suites_do_not_guess_between_two_that_move():
    pins = "tilelang=={0}\nnvidia-cutlass-dsl=={0}"
    sides = [read_side(write(f"{n}.txt", pins.format(n)), PYTHON) for n in (1, 2)]
    with pytest.raises(InputError, match="--toolchain"):
        choose_toolchain(sides, Pins(), None, SuiteSource.BUILT_IN)


def test_with_replaces_any_pin_but_the_toolchains():
    side = read_side(write("a.txt", "tilelang==1\ntorch==2.8"), PYTHON)
    texts = ["torch==2.9", "tilelang>=1", f"aid @ https://example.invalid/a.zip?{'secret' * 99}"]
    texts.append(f"b @ {Path(write('b-1-py3-none-any.whl', '')).absolute()}")
    added = read_added(texts, PYTHON)
    spec = to_spec(side, choose_toolchain([side], added, None, SuiteSource.USER), added, texts)
    assert (spec.pins.find("torch").specifier, spec.pins.find("tilelang").admits("2")) == (
        "==2.9",
        False,
    )
    assert spec.notes == ("--with takes the place of torch==2.8",)
    assert spec.arguments.endswith("--with 'aid @ .../a.zip' --with 'b @ b-1-py3-none-any.whl'")


@pytest.mark.parametrize(
    ("other", "moves"),
    [
        ("TileLang==0.1.9.0,>0.1", False),
        ("w/tilelang-0.1.9-py3-none-any.whl", False),
        ("tilelang>=0.1.9", True),
    ],
)
def test_another_spelling_is_no_bump(other, moves):
    write("w/tilelang-0.1.9-py3-none-any.whl", "")
    assert bool(moved([read_side(text, PYTHON) for text in ("tilelang-0.1.9", other)])) is moves
