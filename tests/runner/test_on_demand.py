"""A failure costs a few items, and not a collection of the whole suite."""

import pytest

COUNT = """
import warnings
def pytest_itemcollected(item):
    with open("collected", "a") as log: log.write("x")
"""


@pytest.mark.parametrize("args", [["-n0"], ["-n1", "-o", "kernelgate_independent=true"]])
def test_the_items_built_for_a_failure_do_not_grow_with_the_suite(project, args):
    project.write(
        conftest=f"""{COUNT}
def pytest_collection_modifyitems(config, items):
    warnings.warn(str(config.getini("markers")))
    for item in items:
        if "marked" in item.name: item.add_marker("skip")
""",
        test_a="""
        import unittest, pytest
        @pytest.mark.parametrize("n", iter(range(300)))
        def test_many(n): assert n >= 5
        def test_marked(): assert False
        class TestIn:
            @pytest.mark.parametrize("name", ["a::b", "c[d]"])
            def test_method(self, name): pass
        class TestOld(unittest.TestCase):
            def test_old(self): pass
        """,
    )
    project.pytest(*args)
    outcomes = [case.outcome for case in project.record.cases]
    assert outcomes == ["wrong"] * 5 + ["passed"] * 295 + ["skipped"] + ["passed"] * 3
    # For the plan, for a worker's first child, and once more as the cases run.
    assert len((project.root / "collected").read_text()) <= 3 * 304 + 5 * 2 * 4


def test_a_test_may_depend_on_the_import_of_another_module(project):
    project.write(
        registry="names = []",
        test_a="import registry\ndef test_a(): assert False\ndef test_b(): assert registry.names",
        test_z="import registry; registry.names.append('z')",
    )
    project.pytest()
    assert project.outcomes == {"test_a": "wrong", "test_b": "passed"}


@pytest.mark.parametrize(
    ("hook", "check"),
    [
        ("config.total = len(items)", "request.config.total == 3"),
        ("SEEN[:] = items", "len(conftest.SEEN) == 3"),
        ("len(items) == 3 and items[1].add_marker('tryfirst')", "request.node.own_markers"),
        ("items[2].name", "True"),
    ],
    ids=["config", "global", "mark", "raises"],
)
def test_a_hook_that_needs_every_item_gets_them(project, hook, check):
    project.write(
        conftest=f"SEEN = []\ndef pytest_collection_modifyitems(config, items): {hook}",
        test_a=f"""
        import conftest
        def test_a(): assert False
        def test_b(request): assert {check}
        def test_c(): pass
        """,
    )
    project.pytest()
    assert project.outcomes == {"test_a": "wrong", "test_b": "passed", "test_c": "passed"}
