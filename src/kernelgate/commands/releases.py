"""`kernelgate releases`: what a nightly job has yet to try."""

import sys
from collections.abc import Sequence

from packaging.version import Version

from kernelgate.commands.known import recorded, subjects
from kernelgate.envs import pip
from kernelgate.envs.base_python import likely_base_python
from kernelgate.errors import InputError
from kernelgate.toolchains import TOOLCHAINS


def newer_releases(texts: Sequence[str], *, pre: bool = False) -> list[str]:
    """The env names of the releases after these pins, or else after our newest records."""
    newest: dict[str, tuple[Version, tuple[str, ...]]] = {}
    for subject in (subject for text in texts for subject in subjects(text)):
        if not (version := subject.need.version or subject.series):
            raise InputError(f"{subject} is no one version, so no release comes after it")
        newest[subject.toolchain.name] = (version, subject.factors)
    for record in () if texts else (each for name in TOOLCHAINS for each in recorded(name)):
        assert record.run.toolchain
        name, version = record.run.toolchain.name, Version(record.run.toolchain.version)
        if not version.local:  # A checkout says nothing of which releases were tried.
            newest[name] = max(newest.get(name, (version, ())), (version, ()))
    host = likely_base_python()
    python = host.python if host else sys.executable
    return [
        "-".join([name, str(release), *factors])
        for name, (pinned, factors) in newest.items()
        for release in pip.releases(python, TOOLCHAINS[name].distribution, pre=pre)
        if release > pinned
    ]
