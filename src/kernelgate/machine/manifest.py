"""What a built env says of itself, to the next run and to the cases inside it."""

import json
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
    #: What names it to `kernelgate run`, where `env` alone does not.
    arguments: str | None = None
    #: A digest of the user's projects in it, and one of what they require.
    sources: str | None = None
    required: str | None = None

    @property
    def is_complete(self) -> bool:
        """Whether a new build could add nothing."""
        return all(absence.outcome is Outcome.UNSUPPORTED for absence in self.absent.values())


def aside_folder(prefix: Path, companion: str) -> Path:
    """Where a companion lies that is kept off the import path."""
    return prefix / "aside" / companion


def read_manifest(prefix: Path) -> Manifest | None:
    try:
        return schema.load(Manifest, json.loads((prefix / _FILE).read_bytes()))
    except (FileNotFoundError, ValueError):  # Not one of ours, or its build was interrupted.
        return None


def discard_manifest(prefix: Path) -> None:
    """Before the env is changed, so that an interrupted change is not taken for a whole one."""
    (prefix / _FILE).unlink(missing_ok=True)


def write_manifest(prefix: Path, manifest: Manifest) -> None:
    (prefix / _FILE).write_text(json.dumps(schema.dump(manifest)))
