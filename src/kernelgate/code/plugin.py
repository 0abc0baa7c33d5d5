"""Records which kernels each case compiles and launches, and the facts of their code.

What is built at an import or by a shared fixture belongs to every case that comes under it.
"""

from collections.abc import Generator
from typing import Any

import pytest

from kernelgate.code import ledger, listener
from kernelgate.toolchains import patching

Wrapper = Generator[None, Any, Any]

#: By the id of a collector, where "" stands for the conftests that load first.
_imported: dict[str, ledger.Log] = {}
_of_fixtures: dict[pytest.FixtureDef[Any], ledger.Log] = {}


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests() -> Wrapper:
    ledger.open_inbox()
    listener.start()
    with ledger.recording() as _imported[""]:
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Wrapper:
    if isinstance(collector, pytest.Session):  # It may collect everything inside its own report.
        return (yield)
    ledger.open_inbox()
    with ledger.recording() as _imported[collector.nodeid]:
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef: pytest.FixtureDef[Any]) -> Wrapper:
    if fixturedef.scope == "function":
        return (yield)
    with ledger.recording() as _of_fixtures[fixturedef]:
        return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol() -> Wrapper:
    patching.apply_to_imported()
    try:
        ledger.begin_case()
        return (yield)
    finally:
        ledger.end_case()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Wrapper:
    __tracebackhide__ = True
    ledger.inherit(_built_for(item))
    try:
        return (yield)
    finally:
        listener.note_problems()


def _built_for(item: pytest.Item) -> ledger.Log:
    """A launch at import, such as a warm-up, is checked by no case, so it is left out."""
    log = ledger.Log()
    for scope in ["", *(node.nodeid for node in item.listchain())]:
        log.merge(ledger.without_launches(_imported.get(scope, ledger.Log())))
    fixtures = getattr(getattr(item, "_request", None), "_fixture_defs", {})
    for name in sorted(fixtures):
        log.merge(_of_fixtures.get(fixtures[name], ledger.Log()))
    return log
