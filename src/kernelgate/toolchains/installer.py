"""The interface through which the engine installs and identifies a toolchain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.version import Version

from kernelgate.errors import InputError
from kernelgate.records import Identity

#: The factor of an env that is installed as `pip install` would, without the pins of matrix/pins.
PLAIN = "plain"


@dataclass(frozen=True)
class Tools:
    """The programs that an env needs and pip cannot install, such as a compiler."""

    #: Their name in the toolchain's `Identity`, such as cuda12.4.
    libraries: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)


class Toolchain(ABC):
    """How a toolchain is installed. Its module must not import the toolchain at its top."""

    #: The start of its env names.
    name: str
    #: The distribution that an env pins.
    distribution: str
    #: The top-level module that its kernels import. None if they are not written in Python.
    package: str | None = None
    #: The last name of the decorator that makes a Python function a kernel.
    kernel_decorator = ""
    #: Words that may follow the version in an env name.
    factors: tuple[str, ...] = ()
    #: Its folders under suites/, those that take longest to compile first.
    suites: tuple[str, ...]
    #: Modules that are slow to import and leave the process safe to fork.
    preload: tuple[str, ...] = ()
    #: Distributions, as patterns, that an env must never share with the machine.
    owns: tuple[str, ...]
    #: Its wheel is installed without its dependencies.
    headers_only = False
    #: A checkout or include folder of its headers has one of these folders.
    header_folders: tuple[str, ...] = ()
    #: The releases that PyPI lacks, which `install_unlisted` takes from elsewhere.
    unlisted: tuple[Version, ...] = ()
    #: Other packages depend on it, so being installed does not make it the toolchain under test.
    incidental = False
    #: A GPU build of torch depends on one exact version of it.
    comes_with_torch = False
    #: The folders in the user's home that hold its downloads. All envs share them.
    downloads: tuple[str, ...] = ()
    #: Variables that move its caches out of the home. If the user sets one, each env gets its own.
    home_variables: tuple[str, ...] = ()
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

    def factors_of(self, identity: Identity) -> tuple[str, ...]:
        """The factors of an env name that would install these libraries again."""
        return tuple(filter(self.accepts, [identity.libraries or ""]))

    def owns_package(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.owns)

    def ensure_tools(
        self, factors: Sequence[str], shared: Path, log: Callable[[str], None]
    ) -> Tools:
        """Find its `Tools`, or install them under `shared`. Raises MachineError."""
        return Tools()

    def version_of(self, source: Path) -> Version:
        """The version of a user's folder of headers, with a digest of them as its local part."""
        raise InputError(f"{self.name} cannot be taken from a folder of headers")

    def link_source(self, source: Path, site: Path) -> None:  # noqa: B027
        """Make that folder the env's toolchain, in place of `install_steps`."""

    def install_unlisted(  # noqa: B027
        self, version: Version, site: Path, shared: Path, log: Callable[[str], None]
    ) -> None:
        """Install one of `unlisted`, in place of `install_steps`. Raises MachineError."""

    def how_to_get(self, version: Version) -> str | None:
        """Advice for a release that is not known to be published as a package."""
        return None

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
        """The requirements and options of each `uv pip install` that makes up the pin."""

    def finish_install(self, site: Path) -> None:  # noqa: B027
        """Do in the env's `site-packages` what pip cannot."""

    @abstractmethod
    def pinned(self, version: Version, factors: Sequence[str]) -> Identity:
        """The identity that `imported` must return after `install_steps`."""

    @abstractmethod
    def imported(self) -> Identity:
        """Import the toolchain, and return the identity that it reports."""

    @abstractmethod
    def cache_environment(self, folder: Path) -> dict[str, str]:
        """Variables that move its caches into `folder`, which belongs to one exact build."""
