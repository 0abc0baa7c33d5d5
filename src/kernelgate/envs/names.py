"""Parses env names: a toolchain, a version and further factors, as in `cutlass-dsl-4.7-cu13`."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from kernelgate.envs.pins.model import Dependency
from kernelgate.errors import InputError
from kernelgate.toolchains import TOOLCHAINS, Toolchain

#: Replaces the version in an env name when the user names a folder of headers.
LOCAL = "local"


@dataclass(frozen=True)
class EnvName:
    toolchain: Toolchain
    version: Version
    factors: tuple[str, ...] = ()
    #: The user's folder of headers, which takes the place of a release.
    source: Path | None = None

    def __str__(self) -> str:
        version = LOCAL if self.source else str(self.version)
        return "-".join([self.toolchain.name, version, *self.factors])

    @property
    def is_series(self) -> bool:
        """Whether the version is like `4.7`, which means the newest 4.7.x."""
        return len(self.version.release) < 3 and self.version.base_version == str(self.version)

    @property
    def dependency(self) -> Dependency:
        return Dependency(self.toolchain.distribution, f"=={self.version}{'.*' * self.is_series}")


def parse_env_name(text: str, headers: Path | None = None) -> EnvName:
    """Parse an env name. `headers` is the folder of a `local` env, and other envs ignore it."""
    name = text.strip().lower()
    matching = [t for t in TOOLCHAINS.values() if name.startswith(f"{t.name}-")]
    if not matching:
        known = ", ".join(f"{toolchain}-VERSION" for toolchain in TOOLCHAINS)
        raise InputError(f"{text!r} is not an env name; an env is {known}")
    toolchain = max(matching, key=lambda toolchain: len(toolchain.name))
    version, *factors = name.removeprefix(f"{toolchain.name}-").split("-")
    for factor in factors:
        if not toolchain.accepts(factor):
            known = ", ".join(toolchain.factors) or "none"
            raise InputError(f"{text!r} has the unknown factor {factor!r}; known: {known}")
    distinct = tuple(dict.fromkeys(factors))
    if len(distinct) > len(toolchain.factors):
        raise InputError(f"{text!r} has factors that exclude each other")
    if version == LOCAL:
        if not headers:
            raise InputError(f"{text!r} needs --headers, with a checkout or an include folder")
        source = headers.expanduser().absolute()
        return EnvName(toolchain, toolchain.version_of(source), distinct, source)
    try:
        return EnvName(toolchain, Version(version), distinct)
    except InvalidVersion:
        raise InputError(f"{text!r}: {version!r} is not a version") from None
