"""Records which kernels each case compiles and launches, and the facts of their code.

What is built at an import or by a shared fixture belongs to every case that comes under it.
"""

from collections.abc import Generator
from typing import Any

import pytest

from kernelgate.case import kernel_log
from kernelgate.checks.kernels import listener
from kernelgate.toolchains import patching

Wrapper = Generator[None, Any, Any]

#: By the id of a collector, where "" stands for the conftests that load first.
_imported: dict[str, kernel_log.Log] = {}
_of_fixtures: dict[pytest.FixtureDef[Any], kernel_log.Log] = {}


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests() -> Wrapper:
    kernel_log.open_inbox()
    listener.start()
    with kernel_log.recording() as _imported[""]:
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Wrapper:
    if isinstance(collector, pytest.Session):  # It may collect everything inside its own report.
        return (yield)
    kernel_log.open_inbox()
    with kernel_log.recording() as _imported[collector.nodeid]:
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef: pytest.FixtureDef[Any]) -> Wrapper:
    if fixturedef.scope == "function":
        return (yield)
    with kernel_log.recording() as _of_fixtures[fixturedef]:
        return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol() -> Wrapper:
    patching.apply_to_imported()
    try:
        kernel_log.begin_case()
        return (yield)
    finally:
        kernel_log.end_case()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Wrapper:
    __tracebackhide__ = True
    kernel_log.inherit(_built_for(item))
    try:
        return (yield)
    finally:
        listener.note_problems()


def _built_for(item: pytest.Item) -> kernel_log.Log:
    """A launch at import, such as a warm-up, is checked by no case, so it is left out."""
    log = kernel_log.Log()
    for scope in ["", *(node.nodeid for node in item.listchain())]:
        log.merge(kernel_log.without_launches(_imported.get(scope, kernel_log.Log())))
    fixtures = getattr(getattr(item, "_request", None), "_fixture_defs", {})
    for name in sorted(fixtures):
        log.merge(_of_fixtures.get(fixtures[name], kernel_log.Log()))
    return log
