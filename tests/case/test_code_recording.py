"""Which kernels a case's record holds, with a fake toolchain that hands out a real cubin."""

import pytest

from kernelgate.records.model import MAX_KERNELS
from support.cubins import STAND_IN, cubin

HEAD = """
import functools, threading, pytest
from triton.compiler.compiler import CompiledKernel as build
from kernelgate.case.kernel_log import cache, own_kernels
"""


@pytest.fixture
def run(project):
    """Gives, for each case, the numbers that its kernels were built with."""

    def run(*args, **modules):
        project.write(**STAND_IN)
        (project.root / "triton" / "__init__.py").touch()
        project.write(**{name: HEAD + text for name, text in modules.items()})
        (project.root / "one.cubin").write_bytes(cubin("sm_80"))
        (project.root / "cut.cubin").write_bytes(cubin("sm_80")[:200])
        assert project.pytest(*args).returncode == 0
        return {
            case.id.rpartition("::")[2]: [k.dynamic_shared for k in case.code if k.name == "mma"]
            for case in project.record.cases
        }

    return run


SHARING = """
@pytest.fixture(scope="module", params=[1, 2])
def shared(request):
    return build(request.param)

@pytest.fixture
def own(shared):
    return build(3)

through_the_fixture, memoised = cache(build), functools.cache(build)
twice = pytest.mark.parametrize("turn", "ab")

@twice
def test_fixtures(own, turn):
    build(4)

@twice
def test_gpu_build(turn):
    through_the_fixture(5)

@twice
def test_launch(turn):
    assert memoised(6)[1]() == memoised(6)[1]() == "launched"

def test_nothing():
    pass
"""


@pytest.mark.parametrize("args", [(), ("-n", "2"), ("-k", "b]")], ids=str)
def test_a_case_has_its_kernels_whichever_case_built_them(run, project, args):
    found = run(
        *args,
        test_sharing=SHARING,
        test_import="build(7)\ndef test_b(): build(8)\n",
    )
    want = {"test_nothing": [], "test_b": [7, 8]}
    for turn in "ab":
        want |= {f"test_fixtures[{n}-{turn}]": [n, 3, 4] for n in (1, 2)}
        want |= {f"test_gpu_build[{turn}]": [5], f"test_launch[{turn}]": [6]}
    assert found == {name: k for name, k in want.items() if "-k" not in args or name.endswith("b]")}
    for case in project.record.cases:
        assert all(code.declared is ("gpu_build" in case.id) for code in case.code)


ODD = """
def test_damaged():
    build(1, "cut.cubin")

def test_narrowed():
    pack = build(2)
    own_kernels("spills")
    pack[1]()

def test_many():
    for number in range(20):
        build(number)

def test_forks():
    import os
    if not (pid := os.fork()):
        build(3)
        os._exit(0)
    os.waitpid(pid, 0)

def test_thread():
    thread = threading.Thread(target=build, args=(4,))
    thread.start()
    thread.join()
"""


def test_odd_builds_change_no_outcome(run, project):
    found = run(test_odd=ODD, conftest="kept = build(9)\n")
    assert (found["test_forks"], found["test_thread"]) == ([9], [9, 4])
    (unread,) = (code.unread for code in project.case("test_damaged").code if code.unread)
    assert unread == "its cubin is damaged, or of an unknown layout"
    assert [code.name for code in project.case("test_narrowed").code] == ["spills"] * 2
    *kept, rest = project.case("test_many").code
    assert (len(kept), rest.unread) == (MAX_KERNELS, "the case has over 100 kernels")
