"""Builds pytest's items as they are asked for, so that a failure does not cost a whole collection.

A child that replaces a failed one imports the test modules as usual, since a test may depend on
that, and then builds only the items that it is about to run. Hooks therefore see a few items at a
time. An item's signature shows whether that made a difference; if so, everything is collected.
"""

import os
import zlib
from collections.abc import Iterable
from typing import Any

import pytest

from kernelgate.case import Wrapper

#: A function's first batch has this many items, and each batch is this many times the last.
_BATCH = 4
#: Attributes that pytest and Python fill by themselves.
_CACHES = ("_inicache", "_bestrelpathcache", "__warningregistry__")


class OnDemand:
    """A plugin that defers every test class and function until `build` needs it."""

    def __init__(self) -> None:
        #: The arguments of `pytest_pycollect_makeitem`, by the id of the class or function.
        self._deferred: dict[str, dict[str, Any]] = {}
        #: For each function, the parameter sets that have no item yet, by the id of that item.
        self._unbuilt: dict[str, dict[str, Any]] = {}
        self._batches: dict[str, int] = {}
        self._scope = self._wanted = ""

    def build(self, session: pytest.Session, nodeid: str) -> list[pytest.Item]:
        """Build the item with this id, and some that follow it."""
        scope, _, names = nodeid.partition("::")
        items: list[pytest.Item] = []
        for name in names.partition("[")[0].split("::"):
            scope += f"::{name}"
            if arguments := self._deferred.pop(scope, None):
                self._scope, self._wanted = scope, nodeid
                made = arguments["collector"].ihook.pytest_pycollect_makeitem(**arguments) or []
                if self._unbuilt.get(scope):
                    self._deferred[scope] = arguments
                for node in made if isinstance(made, list) else [made]:
                    items += session.genitems(node)
        return items

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str, obj: object
    ) -> list[pytest.Item] | None:
        if (scope := f"{collector.nodeid}::{name}") == self._scope:
            return None
        self._deferred[scope] = {"collector": collector, "name": name, "obj": obj}
        return []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Wrapper:
        result = yield
        if (scope := metafunc.definition.nodeid) == self._scope:
            # The first sets are kept: the values may come from an iterator, which is now used up.
            if scope not in self._unbuilt:
                self._unbuilt[scope] = {f"{scope}[{call.id}]": call for call in metafunc._calls}
            ids = list(unbuilt := self._unbuilt[scope])
            start = ids.index(self._wanted) if self._wanted in unbuilt else 0
            size = self._batches[scope] = _BATCH * self._batches.get(scope, 1)
            metafunc._calls = [unbuilt.pop(each) for each in (ids[start:] + ids[:start])[:size]]
        return result


def signature(item: pytest.Item) -> int:
    """A checksum of the item's marks, fixtures, properties and numbers, which hooks may change."""
    marks = [(m.name, _numbers([*m.args, *m.kwargs.values()])) for m in item.iter_markers()]
    fixtures = sorted(getattr(item, "fixturenames", ()))
    traits = marks, fixtures, len(item.user_properties), _numbers(vars(item).values())
    return zlib.crc32(ascii(traits).encode())


def _numbers(values: Iterable[object]) -> list[object]:
    return [value for value in values if type(value) in (bool, int, float)]


class HookWatcher:
    """A plugin that notices when a hook stores something while it sees the list of items."""

    #: No item can then be built on demand, since a test may use the stored value.
    keeps_state = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session) -> Wrapper:
        return (yield from self._watch(session, session.config.hook.pytest_collection_modifyitems))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Wrapper:
        return (yield from self._watch(session, session.config.hook.pytest_collection_finish))

    def _watch(self, session: pytest.Session, hook: Any) -> Wrapper:
        plugins = [
            each.plugin
            for each in hook.get_hookimpls()
            if not each.function.__module__.startswith(("_pytest.", "kernelgate."))
        ]
        before = _state(session, plugins)
        result = yield
        self.keeps_state |= _state(session, plugins) != before
        return result


def _state(session: pytest.Session, plugins: Iterable[object]) -> list[object]:
    """A shallow snapshot of the places in which a hook can leave something for a test."""
    config = session.config
    owners = (session, config, config.option, *plugins)
    places = [config.stash._storage, *(getattr(owner, "__dict__", {}) for owner in owners)]
    return [
        dict(os.environ),
        *(
            (name, id(value), isinstance(value, list | dict | set) and len(value))
            for place in places
            for name, value in place.items()
            if name not in _CACHES
        ),
    ]
