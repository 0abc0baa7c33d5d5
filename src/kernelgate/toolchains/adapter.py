"""What the engine needs to know of a toolchain."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from kernelgate.machine import Target
from kernelgate.records import Identity

#: The factor of an env that is installed as `pip install` would, without the pins of matrix/pins.
PLAIN = "plain"


class Toolchain(ABC):
    """An adapter's module is imported everywhere, so it must not import the toolchain itself."""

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

    @abstractmethod
    def target_environment(self, target: Target) -> dict[str, str]:
        """Variables to set before the import, for it to build for `target`."""

    @abstractmethod
    def watch_compiles(self) -> None:
        """If it has been imported, make its compiles count as the compile phase."""

    @abstractmethod
    def is_compile_error(self, error: BaseException) -> bool:
        """Whether an error that came out of no declared phase is a refusal to build."""
