"""Every command, option and Python name that the manual of 0.1.0 shows still exists.

Placeholders have sample values, and optional parts are spelled out. Only add to these lists.
"""

import pkgutil
import shlex

import pytest
import typer
from _pytest.config import get_config

from kernelgate import cli
from kernelgate.envs.selection import PLUGIN
from kernelgate.gate import Policy, Verdict, compare
from kernelgate.records.outcomes import Require
from support.records import case, record

COMMANDS = """
doctor
run ENV OTHER --with . --arch sm_100a --require run --results out -- tests/
run cutlass-local --headers cutlass --cache cache --recreate --toolchain cutlass
run ENV --sanitize -- tests/ -k gemm
run ENV --sanitize-tool racecheck
run ENV --shard 1/4 --results out -- tests/
run ENV --resume
gate tilelang-0.1.9 tilelang-0.1.10 --with . -- tests/
gate tilelang-0.1.8 tilelang-0.1.9 --require compile -- -k guarded_copy_stays_async
gate main:uv.lock uv.lock --require compile -- tests/
gate main:uv.lock uv.lock --junit gate.xml --markdown gate.md --json gate.json -- tests/
gate 'out/tilelang-0.1.12.shard-*.jsonl' 'out/tilelang-0.1.16.shard-*.jsonl'
gate A B -- --kernelgate-sanitize
gate A B --with-baseline a==1 --with-candidate a==2 --toolchain tilelang --require run
gate A B --waivers waivers.toml --known-issues issues.toml --results out --no-reuse
gate A B --arch sm_100a --cache cache --recreate --headers cutlass
gate A B --no-timing --max-slowdown 10 --allow-code-changes
bisect tilelang-0.1.9 tilelang-0.1.12 --with . --pre --require run -- tests
bisect A B --no-timing --max-slowdown 10 --allow-code-changes
repro run.jsonl tests/test_a.py::test_a --output out --good good.jsonl --no-code
known pyproject.toml tilelang-0.1.9
releases
releases uv.lock --pre
report matrix/results run.jsonl --output reports --known-issues issues.toml
"""

#: The arguments after `tox -e ENV --`, and those of them that go to pytest.
TOX_ARGS = {
    "-k gfx9": "-k gfx9",
    "--require run": "",
    "--headers ~/src/cutlass": "",
    "--arch sm_100a --require run --results out -k varlen tests/": "-k varlen tests/",
    "--sanitize": "",
    "--sanitize-tool racecheck suites/schedulers": "suites/schedulers",
    "--shard 1/4 --resume": "",
}

PYTEST_ARGS = """
-n 16
-d --tx 16*ssh=a --tx 16*ssh=b --rsyncdir . tests
--kernelgate-deadline 60 --kernelgate-compile-deadline 600 --kernelgate-import-deadline 180
--kernelgate-env NAME --kernelgate-arch sm_100a --kernelgate-require run --kernelgate-seed 1
--kernelgate-no-timing
--kernelgate-shard 1/4 --kernelgate-resume
--kernelgate-sanitize
--kernelgate-sanitize-tool memcheck
--kernelgate-sanitize-tool racecheck
--kernelgate-sanitize-tool synccheck
--kernelgate-sanitize-tool initcheck
"""

TESTING = """
Gpu Library Reference Target around assert_close assert_exact bounds build_library cases
changed_files companion deadline for_arch inputs keep_surface lowered mutants own_kernels phase
pinned_toolchain provoked same_kernel timed timed_block unmet_requirements unsupported
"""
NAMES = [
    *(f"kernelgate.testing:{name}" for name in TESTING.split()),
    "kernelgate.toolchains.cutlass:headers",
    "kernelgate.gate:compare",
    "kernelgate.gate:Policy",
    "kernelgate.records:read_record",
]


def parse(args):
    """Parse a command line without running it, and return the arguments left for pytest."""
    (name, *own), for_pytest = cli.split_args(args)
    typer.main.get_group(cli.app).commands[name].make_context(name, own)
    return for_pytest


@pytest.mark.parametrize("line", COMMANDS.strip().splitlines())
def test_a_command_parses(line):
    assert parse(shlex.split(line)) == line.partition(" -- ")[2].split()


def test_an_unknown_option_does_not_parse():
    with pytest.raises(Exception, match="No such option"):
        parse(["gate", "A", "B", "--absent"])


@pytest.mark.parametrize(("line", "for_pytest"), TOX_ARGS.items())
def test_the_arguments_of_tox_parse(line, for_pytest):
    assert parse(["run", "ENV", cli.FROM_TOX, *line.split()]) == for_pytest.split()


@pytest.fixture(scope="module")
def parser():
    config = get_config()
    for plugin in ("xdist.plugin", PLUGIN):
        config.pluginmanager.import_plugin(plugin)
    return config._parser


@pytest.mark.parametrize("line", PYTEST_ARGS.strip().splitlines())
def test_the_options_of_pytest_parse(parser, line):
    options, unknown = parser.parse_known_and_unknown_args(["--kernelgate", "r", *line.split()])
    assert (options.kernelgate, unknown) == ("r", [])


@pytest.mark.parametrize("name", ["preload", "independent", "earlier"])
def test_an_ini_option_exists(parser, name):
    assert f"kernelgate_{name}" in parser._inidict


@pytest.mark.parametrize("name", NAMES)
def test_a_python_name_imports(name):
    assert pkgutil.resolve_name(name)


def test_compare_takes_the_documented_arguments():
    old, new = (record(case("t.py::a", outcome)) for outcome in ("passed", "wrong"))
    comparison = compare(old, new, Require.RUN, (), policy=Policy(slowdown=10, code=False))
    assert comparison.verdict is Verdict.HOLD
    assert [each.id for each in comparison.differences] == ["t.py::a"]
    assert isinstance(comparison.doubts, tuple)
