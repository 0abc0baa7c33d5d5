"""One record that the nightly workflow makes, and the places in the checkout that it goes to."""

from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from kernelgate.envs.names import EnvName, parse_env_name
from kernelgate.errors import InputError
from kernelgate.records import read_record
from kernelgate.records.library_records import SUFFIX
from kernelgate.records.reader import records_in

RESULTS, KNOWN_ISSUES = Path("matrix/results"), Path("matrix/known-issues")
LIBRARIES, LIBRARY_RESULTS = Path("matrix/libraries"), Path("matrix/libraries/results")
REPORTS, TOX = Path("reports"), Path("tox.ini")


@dataclass(frozen=True)
class Task:
    """The built-in suites on one release, or one version of a library on it."""

    env: EnvName
    library: str | None = None
    version: Version | None = None

    def __str__(self) -> str:
        return f"{self.library}=={self.version}@{self.env}" if self.library else str(self.env)

    @property
    def file_name(self) -> str:
        if self.library:
            return f"{self.library}-{self.version}.{self.env}{SUFFIX}"
        return f"{self.env}.jsonl.gz"

    @property
    def bisections_name(self) -> str:
        return f"{self.env}.bisections.json"

    @property
    def destination(self) -> Path:
        return (LIBRARY_RESULTS if self.library else RESULTS) / self.file_name


def parse_task(text: str) -> Task:
    """Parse `ENV` or `LIBRARY==VERSION@ENV`. Each part is normalised, and so safe in a path."""
    pin, is_library, env = text.rpartition("@")
    if not is_library:
        return Task(parse_env_name(env))
    name, _, version = pin.partition("==")
    try:
        library = canonicalize_name(name, validate=True)
        return Task(parse_env_name(env), library, Version(version))
    except ValueError:
        raise InputError(f"{text!r:.80} is no task: one is ENV or LIBRARY==VERSION@ENV") from None


def check_checkout() -> None:
    for path in (RESULTS, KNOWN_ISSUES, TOX):
        if not path.exists():
            raise InputError(f"there is no {path} here; run this in a checkout of kernelgate")


def recorded_releases() -> dict[str, set[Version]]:
    """By toolchain, the releases that the checkout has a record of."""
    found: dict[str, set[Version]] = {}
    for path in records_in(RESULTS):
        # A local version is a checkout, which says nothing of a release.
        if (own := read_record(path).run.toolchain) and not Version(own.version).local:
            found.setdefault(own.name, set()).add(Version(own.version))
    return found
