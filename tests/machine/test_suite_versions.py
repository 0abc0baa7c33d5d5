import ast
import itertools

import pytest

from kernelgate import PACKAGE
from kernelgate.machine import suite_versions
from kernelgate.machine.provenance import describe_run
from kernelgate.machine.suite_versions import suite_digests
from kernelgate.toolchains import TOOLCHAINS

SOURCES = {
    "suites/a/__init__.py": "",
    "suites/a/README.md": "About a.",
    "suites/a/gemm.cu": 'int tile = 64;  // Wide.\nchar* link = "https://one";\n',
    "suites/a/test_a.py": '"""Top."""\nfrom kernelgate.fixtures import (\n    used,\n)\n'
    'def test_a():\n    """Doc."""\n    run("#1", """ptx""")  # Why.\n',
    "suites/a/__main__.py": "from kernelgate.fixtures.unused import SEED\n",
    "suites/group/__init__.py": "",
    "suites/group/b/__init__.py": "",
    "suites/group/b/test_b.py": "from kernelgate.suites.a.lent import TILE\n",
    "suites/a/lent.py": "TILE = 8\n",
    "fixtures/used.py": "from kernelgate.fixtures.deep import SEED\n",
    "fixtures/deep.py": "SEED = 1\n",
    "fixtures/unused.py": "SEED = 1\n",
}


def digests(folder, sources):
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return suite_digests(folder)


@pytest.mark.parametrize(
    ("file", "old", "new", "moved"),
    [
        ("suites/a/README.md", "About", "All about", []),
        ("suites/a/test_a.py", "Top.", "Two\n\nlines.", []),
        ("suites/a/test_a.py", '    """Doc."""\n', "\n    # It's a comment.\n", []),
        ("suites/a/test_a.py", "  # Why.", "", []),
        ("suites/a/gemm.cu", "Wide", "Narrow", []),
        ("fixtures/unused.py", "1", "2", []),
        ("suites/a/test_a.py", "#1", "#2", ["a"]),
        ("suites/a/test_a.py", "ptx", "sass", ["a"]),
        ("suites/a/gemm.cu", "//one", "//two", ["a"]),
        ("fixtures/deep.py", "1", "2", ["a"]),
        ("suites/a/lent.py", "8", "9", ["a", "group/b"]),
    ],
)
def test_a_digest_moves_with_the_code_that_its_suite_runs(tmp_path, file, old, new, moved):
    before = digests(tmp_path / "before", SOURCES)
    after = digests(tmp_path / "after", SOURCES | {file: SOURCES[file].replace(old, new)})
    assert list(before) == ["a", "group/b"]
    assert [suite for suite in before if before[suite] != after[suite]] == moved


def test_a_run_has_a_digest_of_every_suite_that_a_toolchain_runs():
    folders = {suite for toolchain in TOOLCHAINS.values() for suite in toolchain.suites}
    on_request = {"workarounds/cute_twins", "workarounds/tilelang_twins"}
    assert describe_run("env", None).suites.keys() == folders | on_request


def test_nothing_but_prose_is_left_out_of_the_built_in_sources():
    """Also, every import of shared code has the one form that is followed."""
    for file in itertools.chain(*((PACKAGE / top).rglob("*.py") for top in ("suites", "fixtures"))):
        code, tree = suite_versions._code(file), ast.parse(file.read_text())
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, file
            elif isinstance(node, ast.Import):
                assert not any(name.name.startswith("kernelgate.") for name in node.names), file
            elif isinstance(node, ast.Name):
                assert node.id in code, file
