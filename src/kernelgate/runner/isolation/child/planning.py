"""Reads a collected test and its marks into a `Planned` for the supervisor."""

import pytest

from kernelgate.case.deadlines import parse_seconds
from kernelgate.case.marks import MUTANT_PARAMETER, mutant_id, parameters_of
from kernelgate.errors import InputError
from kernelgate.machine.hardware import parse_arch
from kernelgate.records import Mutant
from kernelgate.records.outcomes import Outcome, Phase
from kernelgate.runner.isolation.messages import Planned


def plan(item: pytest.Item) -> Planned:
    path, line, domain = item.location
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
            keeps_order=_has_shared_parameter(item),
        )
    except (InputError, ValueError, LookupError) as error:
        raise pytest.UsageError(f"{item.nodeid} has a bad kernelgate mark: {error}") from None


def _argument(item: pytest.Item, name: str) -> str | None:
    mark = item.get_closest_marker(name)
    return str(mark.args[0]) if mark else None


def _has_shared_parameter(item: pytest.Item) -> bool:
    scopes = getattr(getattr(item, "callspec", None), "_arg2scope", {})
    return any(scope.value != "function" for scope in scopes.values())


def _group(item: pytest.Item) -> str | None:
    """Cases of one group go to one worker, so that their kernel is compiled once."""
    if mark := item.get_closest_marker("kernelgate_kernel"):
        values = parameters_of(item)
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
    name = parameters_of(item)[MUTANT_PARAMETER]
    return Mutant(Outcome(expects), twin=item.nodeid.replace(mutant_id(name), mutant_id(None)))
