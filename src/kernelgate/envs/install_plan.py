"""What pip is asked for, given the user's pins and the packages that the machine lends."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from kernelgate.envs import pip
from kernelgate.envs.base_python import BasePython
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.pins import urls
from kernelgate.envs.pins.model import Dependency
from kernelgate.envs.pins.pyproject import project_name
from kernelgate.envs.spec import Spec
from kernelgate.machine.provenance import installed_packages
from kernelgate.records.outcomes import Outcome
from kernelgate.toolchains import TOOLCHAINS

#: All that the plugin needs. It stays short and loose, so that it never moves a pin under test.
RUNNER_REQUIREMENTS = (
    *("pytest>=8.4", "pytest-xdist>=3.8"),
    *("filelock", "nvidia-ml-py", "packaging", "psutil"),
)
_PYTESTS_OWN = ("pluggy", "iniconfig", "execnet")

#: Built for one torch, so another torch must not find the machine's.
_OF_TORCH = (
    *("torch", "torchaudio", "torchvision", "triton", "pytorch-triton"),
    *("nvidia-cu[!t]*", "nvidia-nccl*", "nvidia-nv*"),
)


@dataclass(frozen=True)
class InstallPlan:
    #: Packages and constraints, without the projects.
    needs: tuple[Dependency, ...]
    projects: tuple[Dependency, ...]
    options: tuple[str, ...]
    #: Patterns of the machine's packages that the env must not see.
    hidden: tuple[str, ...]
    #: What the needs that can change behind their text stand for today.
    current: tuple[pip.Installed, ...]
    notes: tuple[str, ...]

    @property
    def requirements(self) -> list[str]:
        return [str(need) for need in self.needs if not need.constraint]

    @property
    def constraints(self) -> list[str]:
        return [str(replace(need, extras=())) for need in self.needs if need.constraint]

    @property
    def pinned(self) -> set[str]:
        """The packages whose version the user has chosen."""
        chosen = {need.name for need in self.needs if need.name and (need.specifier or need.url)}
        return chosen | {each.name for each in self.current if each.origin.direct}


def plan_install(spec: Spec, host: BasePython) -> InstallPlan:
    lent = installed_packages(list(host.sites))
    projects = tuple(need for need in spec.pins.needs if need.folder)
    # `pip freeze` lists the project itself, and its sources take the place of that release.
    own = {project_name(need.folder) for need in projects if need.folder}
    own -= {None, spec.toolchain.distribution}
    packages = (need for need in spec.pins.needs if not need.folder and need.name not in own)
    needs, notes = without_runner_conflicts(packages)

    def is_lent_amiss(need: Dependency) -> bool:
        return need.name in lent and (bool(need.url) or not need.admits(lent[str(need.name)]))

    # pip applies a constraint only to what it installs, but the tests can import what is lent.
    needs = [
        replace(need, constraint=False)
        if need.name == spec.toolchain.distribution or is_lent_amiss(need)
        else need
        for need in needs
    ]
    names = {need.name for need in needs}
    owners = [t for t in TOOLCHAINS.values() if t.distribution in names and not t.incidental]
    hidden = [pattern for toolchain in (spec.toolchain, *owners) for pattern in toolchain.owns]
    torch = next((need for need in needs if need.name == "torch"), None)
    if torch and is_lent_amiss(torch):
        hidden += _OF_TORCH
    elif torch and torch.version and Version(host.torch) != torch.version:
        notes.append(f"this machine's torch {host.torch} serves for {torch}")
    moving = [str(need) for need in needs if _can_move(need, spec)]
    current = pip.would_install(host.python, *moving, *spec.pins.options) if moving else []
    # pip would take the machine's copy of the same version for the one that the URL names.
    hidden += [need.name for need in needs if need.name and need.url]
    hidden += [each.name for each in current if each.origin.direct]
    return InstallPlan(
        tuple(needs),
        projects,
        spec.pins.options,
        tuple(dict.fromkeys(hidden)),
        tuple(sorted(current, key=lambda each: each.name)),
        (*spec.notes, *notes),
    )


def without_runner_conflicts(needs: Iterable[Dependency]) -> tuple[list[Dependency], list[str]]:
    """An old pytest in a lock must not read as a conflict among the user's own pins."""
    needs = list(needs)
    ours = {wanted.name: wanted for wanted in map(Requirement, RUNNER_REQUIREMENTS)}
    old = [n for n in needs if n.name in ours and not _overlap(n, ours[str(n.name)].specifier)]
    notes = [f"{need} is left out: kernelgate needs {ours[str(need.name)]}" for need in old]
    # A project that uses the `gpu` fixture pins kernelgate, and the env has this very one.
    dropped = {"kernelgate", *(need.name for need in old), *(_PYTESTS_OWN if old else ())}
    return [need for need in needs if need.name not in dropped], notes


def check_hashes(needs: Sequence[Dependency], installed: Mapping[str, pip.Installed]) -> None:
    """pip checks hashes only when every package has them, and the runner's have none."""
    for need in needs:
        found = installed.get(need.name or "")
        if not (found and need.hashes) or (need.files and found.file not in need.files):
            continue
        if found.origin.hash.removeprefix("sha256:") not in need.hashes:
            message = f"the pins do not list the hash of {found.file}, which is {found.origin.hash}"
            raise EnvFailure(Outcome.IMPORT_ERROR, message)


def _overlap(need: Dependency, ours: SpecifierSet) -> bool:
    both = SpecifierSet(need.specifier) & ours
    edges = [each.version.removesuffix(".*") for each in both]
    return any(both.contains(edge, prereleases=True) for edge in (*edges, "9999"))


def _can_move(need: Dependency, spec: Spec) -> bool:
    """Of packages from an index, only the toolchain and its companions are looked up again."""
    if need.url:
        return not (need.name and urls.is_fixed(need.url))
    owned = any(fnmatchcase(need.name or "", pattern) for pattern in spec.toolchain.owns)
    return owned and not need.constraint and (not need.version or bool(spec.pins.options))
