"""A checkout's suites are the built-in ones, also for a kernelgate that a wheel installed."""

import shutil
from pathlib import Path

import pytest

from kernelgate.envs import selection
from kernelgate.envs.selection import Selection
from kernelgate.envs.spec import SuiteSource
from kernelgate.errors import InputError
from kernelgate.toolchains import TOOLCHAINS

CASES = "suites/language/test_x.py"


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """The current folder: a checkout with the same suites as the installed package."""
    installed, clone = tmp_path / "site-packages/kernelgate", tmp_path / "clone"
    for name in (CASES, "suites/pytest.ini", "fixtures/kernel.py"):
        write(installed / name, "a = 1\n")
    shutil.copytree(installed, clone)
    write(clone / "src/kernelgate/__init__.py")
    monkeypatch.setattr(selection, "PACKAGE", installed)
    monkeypatch.chdir(clone)
    return clone


@pytest.mark.parametrize(
    ("folder", "argument", "selected"),
    [
        (".", f"{CASES}::test_a[1]", f"{CASES}::test_a[1]"),
        (".", "./suites/", "suites"),
        ("suites/language", "test_x.py", CASES),
        ("..", f"clone/{CASES}", CASES),
    ],
)
def test_equal_suites_run_as_the_built_in_ones(clone, monkeypatch, folder, argument, selected):
    write(clone / CASES, "a = 1\r\n")
    for name in ("__pycache__/test_x.pyc", "test_x.py~", ".#test_x.py"):
        write(clone / "suites/language" / name)
    monkeypatch.chdir(folder)
    args = Selection([argument]).pytest_args(TOOLCHAINS["triton"], Path("/env"), clone)
    assert "--rootdir=/env" in args
    assert args[-1] == f"/env/{selected}"


@pytest.mark.parametrize("name", [CASES, "suites/language/test_new.py", "fixtures/kernel.py"])
def test_changed_suites_are_refused(clone, name):
    write(clone / name, "a = 2\n")
    with pytest.raises(InputError, match=f"whose {name} differs .* `tox -e ENV"):
        Selection(["suites/language"])


def test_other_tests_in_a_checkout_are_the_users(clone):
    write(clone / "examples/suites/test_mine.py")
    assert Selection(["examples/suites"]).source is SuiteSource.USER


def test_a_users_folder_named_suites_stays_theirs(clone):
    shutil.rmtree(clone / "src")
    assert Selection([CASES]).source is SuiteSource.USER
