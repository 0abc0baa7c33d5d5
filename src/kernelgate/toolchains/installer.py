"""What the engine needs to know of a toolchain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from kernelgate.errors import InputError
from kernelgate.records import Identity

#: The factor of an env that is installed as `pip install` would, without the pins of matrix/pins.
PLAIN = "plain"


@dataclass(frozen=True)
class Tools:
    """What an env needs that pip cannot install, such as a compiler."""

    #: Names them in the env's identity.
    libraries: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)


class Toolchain(ABC):
    """How a toolchain is installed. Its module must not import the toolchain at its top."""

    #: The start of its env names.
    name: str
    #: The distribution that an env pins.
    distribution: str
    #: Words that may follow the version in an env name.
    factors: tuple[str, ...] = ()
    #: Its folders under suites/, those that take longest to compile first.
    suites: tuple[str, ...]
    #: Modules that are slow to import and leave the process safe to fork.
    preload: tuple[str, ...] = ()
    #: Distributions, as patterns, that an env must never borrow from the machine.
    owns: tuple[str, ...]
    #: Its wheel is installed without its dependencies.
    headers_only = False
    #: Other packages bring it along, so being installed does not make it the one under test.
    incidental = False
    #: The bytes of memory that one worker of its suites can need.
    worker_memory = 0
    #: It builds nothing without the machine's nvcc.
    needs_nvcc = False
    #: The names, as patterns, of the files in which it leaves the code that it generates.
    generated: tuple[str, ...] = ()

    @property
    def published_as(self) -> tuple[str, ...]:
        """Every distribution whose change is a change of this toolchain."""
        return (self.distribution,)

    def accepts(self, factor: str) -> bool:
        return factor in self.factors

    def provide_tools(
        self, factors: Sequence[str], shared: Path, say: Callable[[str], None]
    ) -> Tools:
        """Find them, or install them under `shared`. Raises MachineError."""
        return Tools()

    def version_of(self, source: Path) -> Version:
        """That of a user's folder of headers, with a local part made from its contents."""
        raise InputError(f"{self.name} cannot be taken from a folder of headers")

    def link_source(self, source: Path, site: Path) -> None:  # noqa: B027
        """Make that folder the env's toolchain, in place of `install_steps`."""

    def site_environment(self, site: Path, pinned: Identity) -> dict[str, str]:
        """Variables by which other programs find it in the env's `site-packages`."""
        return {}

    def dump_environment(self, folder: Path) -> dict[str, str]:
        """Variables that make it compile afresh, and leave what it generates in `folder`."""
        return self.cache_environment(folder)

    def generated_code(self, folder: Path) -> Iterator[tuple[str, str]]:
        """The name and the text of each file that it left there."""
        for pattern in self.generated:
            for file in sorted(folder.rglob(pattern)):
                yield file.name, file.read_text(errors="replace")

    @abstractmethod
    def install_steps(self, version: Version, factors: Sequence[str]) -> list[list[str]]:
        """The arguments of each `pip install` that makes up the pin."""

    def finish_install(self, site: Path) -> None:  # noqa: B027
        """Do in the env's `site-packages` what pip cannot."""

    @abstractmethod
    def pinned(self, version: Version, factors: Sequence[str]) -> Identity:
        """What `imported` must find after those steps."""

    @abstractmethod
    def imported(self) -> Identity:
        """Import the toolchain, and ask it what it is."""

    @abstractmethod
    def cache_environment(self, folder: Path) -> dict[str, str]:
        """Variables that move its caches into `folder`, which belongs to one exact build."""
