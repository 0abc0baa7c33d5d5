"""Env names: a toolchain, a version and further factors, as in `cutlass-dsl-4.7-cu13`."""

from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from kernelgate.errors import InputError
from kernelgate.toolchains import TOOLCHAINS, Toolchain


@dataclass(frozen=True)
class EnvName:
    toolchain: Toolchain
    version: Version
    factors: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "-".join([self.toolchain.name, str(self.version), *self.factors])

    @property
    def is_series(self) -> bool:
        """`4.7` stands for the newest 4.7.x."""
        return len(self.version.release) < 3 and self.version.base_version == str(self.version)

    @property
    def requirement(self) -> str:
        return f"{self.toolchain.distribution}=={self.version}{'.*' if self.is_series else ''}"


def parse_env_name(text: str) -> EnvName:
    name = text.strip().lower()
    matching = [t for t in TOOLCHAINS.values() if name.startswith(f"{t.name}-")]
    if not matching:
        known = ", ".join(f"{toolchain}-VERSION" for toolchain in TOOLCHAINS)
        raise InputError(f"{text!r} is not an env name; an env is {known}")
    toolchain = max(matching, key=lambda toolchain: len(toolchain.name))
    version, *factors = name.removeprefix(f"{toolchain.name}-").split("-")
    for factor in factors:
        if factor not in toolchain.factors:
            known = ", ".join(toolchain.factors) or "none"
            raise InputError(f"{text!r} has the unknown factor {factor!r}; known: {known}")
    try:
        return EnvName(toolchain, Version(version), tuple(dict.fromkeys(factors)))
    except InvalidVersion:
        raise InputError(f"{text!r}: {version!r} is not a version") from None
