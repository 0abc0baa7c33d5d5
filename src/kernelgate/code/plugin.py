"""Attaches the facts of its kernels to each case. Loaded in the child.

What is built at an import or by a shared fixture belongs to every case that comes under it.
"""

from collections.abc import Generator, Iterable, Iterator
from typing import Any

import pytest

from kernelgate.code import ledger, watching

Wrapper = Generator[None, Any, Any]

#: By the id of a collector, where "" stands for the conftests that load first.
_imported: dict[str, Iterable[ledger.Build]] = {}
_of_fixtures: dict[pytest.FixtureDef[Any], Iterable[ledger.Build]] = {}


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests() -> Wrapper:
    watching.watch()
    with ledger.recording() as builds:
        result = yield
    if builds:
        _imported[""] = builds
    return result


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Wrapper:
    if isinstance(collector, pytest.Session):  # It may collect everything inside its own report.
        return (yield)
    with ledger.recording() as builds:
        report = yield
    if builds:
        _imported[collector.nodeid] = builds
    return report


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef: pytest.FixtureDef[Any]) -> Wrapper:
    if fixturedef.scope == "function":
        return (yield)
    _of_fixtures.pop(fixturedef, None)
    with ledger.recording() as builds:
        result = yield
    if builds:
        _of_fixtures[fixturedef] = builds
    return result


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logstart() -> None:
    ledger.begin_case()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Wrapper:
    __tracebackhide__ = True
    if _imported or _of_fixtures:
        ledger.inherit(_built_for(item))
    try:
        return (yield)
    finally:
        ledger.end_case()  # A timed test is called again, and may compile again.


def _built_for(item: pytest.Item) -> Iterator[ledger.Build]:
    for scope in ["", *(node.nodeid for node in item.listchain())]:
        yield from _imported.get(scope, ())
    fixtures = getattr(getattr(item, "_request", None), "_fixture_defs", {})
    for name in sorted(fixtures):
        yield from _of_fixtures.get(fixtures[name], ())
