"""`kernelgate releases`: lists the releases that are newer than some pins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name
from packaging.version import Version

from kernelgate.commands.known.pinned import recorded, subjects
from kernelgate.envs import pip
from kernelgate.envs.arguments import Kind, classify
from kernelgate.envs.base_python import likely_python
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.pins.model import Dependency
from kernelgate.envs.sides import ParseContext, Side, read_side
from kernelgate.errors import InputError, MachineError
from kernelgate.toolchains import COMPILERS, TOOLCHAINS, Toolchain


@dataclass(frozen=True)
class _Pin:
    distribution: str
    version: Version
    #: The text before and after a release's version that makes it a side of the gate.
    around: tuple[str, str]
    #: The options of its pins file, which may name an index.
    options: tuple[str, ...] = ()
    #: The releases that have an env name, though the index lacks them.
    unlisted: tuple[Version, ...] = ()


def newer_releases(
    texts: Sequence[str], packages: Sequence[str] = (), *, pre: bool = False
) -> list[str]:
    """The releases after these pins, or else after our newest records.

    A toolchain's are env names. Those of another package, or of `packages`, are requirements.
    """
    if packages and not texts:
        raise InputError("--package needs the pins that hold it")
    pins = [pin for text in texts for pin in _pins(text, packages)] if texts else _recorded()
    python = likely_python()
    try:
        return [
            str(release).join(pin.around)
            for pin in {pin.distribution: pin for pin in pins}.values()
            for release in sorted(
                {*pip.releases(python, pin.distribution, *pin.options, pre=pre), *pin.unlisted}
            )
            if Version(release.public) > pin.version
        ]
    except EnvFailure as failure:
        raise MachineError(str(failure)) from None


def _pins(text: str, packages: Sequence[str]) -> Iterator[_Pin]:
    side = Side(text) if classify(text) is Kind.RECORD else read_side(text, ParseContext())
    if side.subject and side.subject not in COMPILERS:
        packages = packages or [side.subject]
    for name in map(canonicalize_name, packages):
        if not ((dep := side.pins.find(name)) and dep.version):
            raise InputError(f"{side.label} pins no single version of {name}")
        requirement = Dependency(name, "==", dep.extras)
        yield _Pin(name, dep.version, (str(requirement), ""), side.pins.install_options)
    found = [] if packages else list(subjects(text))
    for subject in [each for each in found if each.dep.version or each.series] or found:
        if not (version := subject.dep.version or subject.series):
            raise InputError(f"{subject} is not a single version, so no release comes after it")
        yield _of_toolchain(subject.toolchain, version, subject.factors, side.pins.install_options)


def _recorded() -> list[_Pin]:
    pins = []
    for name, toolchain in TOOLCHAINS.items():
        identities = (record.run.toolchain for record in recorded(name))
        versions = (Version(each.version) for each in identities if each)
        # A checkout says nothing of which releases were tried.
        if newest := max((each for each in versions if not each.local), default=None):
            pins.append(_of_toolchain(toolchain, newest, (), ()))
    return pins


def _of_toolchain(
    toolchain: Toolchain, version: Version, factors: Sequence[str], options: tuple[str, ...]
) -> _Pin:
    around = f"{toolchain.name}-", "".join(f"-{factor}" for factor in factors)
    return _Pin(toolchain.distribution, version, around, options, toolchain.unlisted)
