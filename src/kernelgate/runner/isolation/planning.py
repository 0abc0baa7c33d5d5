"""Reads a collected test and its marks into what the supervisor needs to know."""

from typing import Any

import pytest

from kernelgate.case.deadlines import parse_seconds
from kernelgate.case.marks import MUTANT_PARAMETER, mutant_id
from kernelgate.errors import InputError
from kernelgate.machine.hardware import parse_arch
from kernelgate.records import Mutant
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.runner.isolation.messages import Planned

_FIRSTS = pytest.StashKey[dict[str, pytest.Item]]()


def plan(item: pytest.Item) -> Planned:
    path, line, domain = _location(item)
    try:
        arch = _argument(item, "kernelgate_arch")
        return Planned(
            item.nodeid,
            path,
            domain,
            line,
            group=_group(item),
            arch=arch and parse_arch(arch),
            deadlines=_deadlines(item),
            mutant=_mutant(item),
            provoked=_argument(item, "kernelgate_provoked"),
            timed=item.get_closest_marker("kernelgate_timed") is not None,
            for_kernel=bool(item.get_closest_marker("kernelgate_kernel")),
        )
    except (InputError, ValueError, LookupError) as error:
        raise pytest.UsageError(f"{item.nodeid} has a bad kernelgate mark: {error}") from None


def _location(item: pytest.Item) -> tuple[str, int | None, str]:
    """Finding the source costs more than collecting, so it is done once for each function."""
    if type(item) is not pytest.Function or not item.parent:
        return item.location
    first = item.parent.stash.setdefault(_FIRSTS, {}).setdefault(item.originalname, item)
    path, line, domain = first.location
    return path, line, domain.removesuffix(first.name) + item.name


def _argument(item: pytest.Item, name: str) -> str | None:
    mark = item.get_closest_marker(name)
    return str(mark.args[0]) if mark else None


def _parameters(item: pytest.Item) -> dict[str, Any]:
    return dict(item.callspec.params) if hasattr(item, "callspec") else {}


def _group(item: pytest.Item) -> str | None:
    """Cases of one group go to one worker, so that their kernel is compiled once."""
    if mark := item.get_closest_marker("kernelgate_kernel"):
        values = _parameters(item)
        names = (*mark.args, MUTANT_PARAMETER)
        chosen = "-".join(str(values.get(name)) for name in names)
        # xdist finds the group in an id by its last "@" and "]".
        return f"{item.path.stem}-{chosen}".replace("@", "_").replace("]", "_")
    marks = item.iter_markers("xdist_group")
    groups = {str(m.args[0] if m.args else m.kwargs.get("name", "default")) for m in marks}
    return "_".join(sorted(groups)) or None


def _deadlines(item: pytest.Item) -> dict[str, float]:
    marks = reversed(list(item.iter_markers("kernelgate_deadline")))
    return {Phase(mark.args[0]).value: parse_seconds(mark.args[1]) for mark in marks}


def _mutant(item: pytest.Item) -> Mutant | None:
    if not (expects := _argument(item, "kernelgate_mutant")):
        return None
    name = _parameters(item)[MUTANT_PARAMETER]
    return Mutant(Outcome(expects), twin=item.nodeid.replace(mutant_id(name), mutant_id(None)))
