"""The file that describes a built env, to later runs and to the cases that run in it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelgate.records import Identity, schema
from kernelgate.records.model import Origin
from kernelgate.records.outcomes import Outcome

_FILE = "kernelgate-env.json"

STALE = "the index is out of reach, so this may not be the newest release of its series"


@dataclass(frozen=True)
class Absence:
    """Why a companion is not installed."""

    outcome: Outcome
    reason: str


@dataclass(frozen=True)
class Manifest:
    env: str
    toolchain: Identity
    #: A digest of all that the env was built from.
    recipe: str
    absent: Mapping[str, Absence] = field(default_factory=dict)
    origins: Mapping[str, Origin] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    #: The arguments that make `kernelgate run` build this env, if `env` alone does not.
    arguments: str | None = None
    #: Digests of the sources of the user's installed projects, and of their requirements.
    sources: str | None = None
    required: str | None = None

    @property
    def exact_arguments(self) -> str:
        """The arguments that build this env again, with its release in place of a series."""
        name = self.toolchain.name
        series = rf"^{re.escape(name)}-\d+(\.\d+)?(?=[- ]|$)"
        return re.sub(series, f"{name}-{self.toolchain.version}", self.arguments or self.env)

    @property
    def is_complete(self) -> bool:
        """Whether every absent companion is unsupported, so that a rebuild would not add it."""
        return all(absence.outcome is Outcome.UNSUPPORTED for absence in self.absent.values())


def aside_folder(prefix: Path, companion: str) -> Path:
    """The folder of a companion that is kept off the import path."""
    return prefix / "aside" / companion


def read_manifest(prefix: Path) -> Manifest | None:
    try:
        return schema.load(Manifest, json.loads((prefix / _FILE).read_bytes()))
    except (FileNotFoundError, ValueError):  # Not one of ours, or its build was interrupted.
        return None


def discard_manifest(prefix: Path) -> None:
    """Mark the env as unbuilt before changing it, in case the change is interrupted."""
    (prefix / _FILE).unlink(missing_ok=True)


def write_manifest(prefix: Path, manifest: Manifest) -> None:
    (prefix / _FILE).write_text(json.dumps(schema.dump(manifest)))
