"""The marks that a suite can put on its cases. docs/writing-cases.md shows them in use."""

from collections.abc import Iterable
from typing import Any

import pytest

from kernelgate.records.outcomes import FAILURES, Outcome, Phase

MUTANT_PARAMETER = "mutant"

DECLARATIONS = (
    "kernelgate_arch(arch): build for this GPU architecture, whichever is present",
    "kernelgate_deadline(phase, seconds): this case's own deadline for a phase",
    "kernelgate_kernel(*parameters): cases equal in these parameters share a compiled kernel",
    "kernelgate_mutant(outcome): a planted bug, and the outcome that it must produce",
    "kernelgate_provoked(how): the toolchain's bug is triggered on purpose",
    "kernelgate_timed(*names): time the launches of this case once it has passed",
)


def cases(names: str, rows: Iterable[Any]) -> pytest.MarkDecorator:
    """`pytest.mark.parametrize` with ids like `cols=129-dtype=bfloat16`, made from `str(value)`."""
    parameters = names.replace(",", " ").split()
    variants = []
    for row in rows:
        values = tuple(row) if len(parameters) > 1 else (row,)
        pairs = zip(parameters, values, strict=True)
        labels = (f"{name}={str(value).removeprefix('torch.')}" for name, value in pairs)
        variants.append(pytest.param(*values, id="-".join(labels)))
    return pytest.mark.parametrize(parameters, variants)


def for_arch(arch: str) -> pytest.MarkDecorator:
    """Build for `arch`. On any other machine the case ends as `compiled`."""
    return pytest.mark.kernelgate_arch(arch)


def deadline(phase: Phase | str, seconds: float) -> pytest.MarkDecorator:
    return pytest.mark.kernelgate_deadline(Phase(phase).value, seconds)


def same_kernel(*parameters: str) -> pytest.MarkDecorator:
    """Keep the module's cases that are equal in these parameters on one worker."""
    return pytest.mark.kernelgate_kernel(*parameters)


def provoked(how: str) -> pytest.MarkDecorator:
    return pytest.mark.kernelgate_provoked(how)


def timed(*names: str) -> pytest.MarkDecorator:
    """Time the case's launches once it has passed. `names` names them, in order."""
    return pytest.mark.kernelgate_timed(*names)


def mutants(**expected: Outcome | str) -> pytest.MarkDecorator:
    """Run the test with `mutant=None`, then with each name, which must give that outcome."""
    variants = [pytest.param(None, id=mutant_id(None))]
    for name, outcome in expected.items():
        if Outcome(outcome) not in FAILURES - {Outcome.COMPILE_ERROR, Outcome.IMPORT_ERROR}:
            raise ValueError(f"the mutant {name} must be built and fail, not end as {outcome}")
        mark = pytest.mark.kernelgate_mutant(str(outcome))
        variants.append(pytest.param(name, id=mutant_id(name), marks=mark))
    return pytest.mark.parametrize(MUTANT_PARAMETER, variants)


def parameters_of(item: pytest.Item) -> dict[str, Any]:
    return dict(item.callspec.params) if hasattr(item, "callspec") else {}


def mutant_id(name: str | None) -> str:
    return f"{MUTANT_PARAMETER}={name or 'none'}"
