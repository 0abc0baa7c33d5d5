"""`kernelgate releases`: lists the releases that are newer than some pins."""

from collections.abc import Sequence

from packaging.version import Version

from kernelgate.commands.known import recorded, subjects
from kernelgate.envs import pip
from kernelgate.envs.base_python import likely_python
from kernelgate.envs.failure import EnvFailure
from kernelgate.errors import InputError, MachineError
from kernelgate.toolchains import TOOLCHAINS


def newer_releases(texts: Sequence[str], *, pre: bool = False) -> list[str]:
    """The env names of the releases after these pins, or else after our newest records."""
    newest: dict[str, tuple[Version, tuple[str, ...]]] = {}
    for subject in (subject for text in texts for subject in subjects(text)):
        if not (version := subject.dep.version or subject.series):
            raise InputError(f"{subject} is not a single version, so no release comes after it")
        newest[subject.toolchain.name] = (version, subject.factors)
    for record in () if texts else (each for name in TOOLCHAINS for each in recorded(name)):
        assert record.run.toolchain
        name, version = record.run.toolchain.name, Version(record.run.toolchain.version)
        if not version.local:  # A checkout says nothing of which releases were tried.
            newest[name] = max(newest.get(name, (version, ())), (version, ()))
    python = likely_python()
    try:
        return [
            "-".join([name, str(release), *factors])
            for name, (pinned, factors) in newest.items()
            for release in pip.releases(python, TOOLCHAINS[name].distribution, pre=pre)
            if release > pinned
        ]
    except EnvFailure as failure:
        raise MachineError(str(failure)) from None
