"""Builds a pinned env, or finds it built."""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from kernelgate import PACKAGE
from kernelgate.envs import pip, private, projects
from kernelgate.envs.base_python import BasePython
from kernelgate.envs.companions import Companion, pins_of
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.install_plan import (
    RUNNER_REQUIREMENTS,
    check_hashes,
    plan_install,
    without_runner_conflicts,
)
from kernelgate.envs.mirror import mirror
from kernelgate.envs.names import EnvName
from kernelgate.envs.pins.model import Dependency
from kernelgate.envs.spec import Spec
from kernelgate.errors import InputError, MachineError
from kernelgate.machine.manifest import (
    STALE,
    Absence,
    Manifest,
    aside_folder,
    discard_manifest,
    read_manifest,
    write_manifest,
)
from kernelgate.machine.provenance import installed_packages
from kernelgate.records import Identity
from kernelgate.records.model import Origin
from kernelgate.records.outcomes import Outcome

_STARTUP_FILE = "zzz_kernelgate.pth"


@dataclass(frozen=True)
class Env:
    """The places in an env's folder."""

    folder: Path

    @property
    def prefix(self) -> Path:
        return self.folder / "venv"

    @property
    def python(self) -> Path:
        return self.prefix / "bin" / "python"

    @property
    def site(self) -> Path:
        return next(self.prefix.glob("lib/python*/site-packages"))

    @property
    def mirrors(self) -> Path:
        return self.folder / "machine"

    @property
    def scripts(self) -> Path:
        """The machine's Python programs, made to run under the env's Python."""
        return self.folder / "scripts"

    @property
    def caches(self) -> Path:
        """Emptied with every build, so that one version's binary never answers for another."""
        return self.folder / "caches"


def ensure_env(
    env: Env,
    spec: Spec,
    host: BasePython,
    companions: Sequence[Companion],
    say: Callable[[str], None],
    *,
    recreate: bool = False,
    libraries: str | None = None,
    environment: Mapping[str, str] | None = None,
    outputs: Collection[Path] = (),
) -> Manifest:
    """Raises EnvFailure where the toolchain cannot be installed. `libraries` names its tools.

    `environment` has those tools for the build of a project, of which `outputs` are no part.
    """
    built = None if recreate or not env.python.exists() else read_manifest(env.prefix)
    version, stale = _resolve(spec.name, host, built, say) if spec.name else (None, False)
    build = _Build(env, spec, version, host, say, environment or {}, outputs)
    lent = [sorted(info.name for info in Path(site).glob("*.dist-info")) for site in host.sites]
    source = spec.name and spec.name.source
    ingredients = (build.steps, replace(build.order, notes=()), version, libraries, source)
    recipe = _digest(
        ingredients, companions, RUNNER_REQUIREMENTS, host, lent, PACKAGE, _STARTUP_FILE
    )
    manifest = None
    if built and built.recipe == recipe and built.is_complete:
        manifest = build.refresh(built)
    manifest = manifest or build.anew(recipe, companions, libraries)
    # Two pins files with the same content share an env.
    notes = tuple(dict.fromkeys([*build.order.notes, *build.overruled(manifest), *[STALE] * stale]))
    manifest = replace(manifest, env=spec.label, arguments=spec.arguments, notes=notes)
    write_manifest(env.prefix, manifest)
    return manifest


class _Build:
    def __init__(
        self,
        env: Env,
        spec: Spec,
        version: Version | None,
        host: BasePython,
        say: Callable[[str], None],
        environment: Mapping[str, str],
        outputs: Collection[Path],
    ) -> None:
        self._env, self._spec, self._version, self._host, self._say = env, spec, version, host, say
        self._toolchain, self._environment = spec.toolchain, environment
        self.order = order = plan_install(spec, host)
        self._projects = [projects.Project.of(need, outputs) for need in order.projects]
        self._sources = _digest([each.digest for each in self._projects])
        self._installed: dict[str, pip.Installed] = {}
        #: Our companion pins, for an env name. The user's own take their place.
        self._pins: list[str] = []
        self.steps = [order.requirements]
        if spec.name and version:
            ours = pins_of(spec.toolchain, version, spec.factors)
            self._pins = [pin for pin in ours if Requirement(pin).name not in order.pinned]
            steps = [] if spec.name.source else spec.toolchain.install_steps(version, spec.factors)
            if self._is_bare:
                self.steps = [step for step in (*steps, order.requirements) if step]
            else:
                self.steps = [[*steps[0], *self._pins, *order.requirements], *steps[1:]]

    @property
    def _is_bare(self) -> bool:
        """Whether the toolchain goes in without its dependencies, so that pip must not see it."""
        return self._toolchain.headers_only and self._spec.name is not None

    def anew(self, recipe: str, companions: Sequence[Companion], libraries: str | None) -> Manifest:
        toolchain, env, name = self._toolchain, self._env, self._spec.name
        what = f"{toolchain.distribution}=={self._version}" if name else "its pins"
        own_torch = "torch" in self.order.hidden
        self._say(f"installing {what}, with {'its own torch' if own_torch else self._shared_torch}")
        _lay_out(env, self.order.hidden, self._host)
        (env.prefix / "constraints.txt").write_text("\n".join(self.order.constraints))
        if name and name.source:
            toolchain.link_source(name.source, env.site)
        for step in self.steps:
            self._install(*step)
        version = self._version or self._installed_version()
        if not name:
            for step in toolchain.install_steps(version, self._spec.factors)[1:]:
                self._install(*step)
        pinned = toolchain.pinned(version, self._spec.factors)
        pinned = replace(pinned, libraries=libraries or pinned.libraries)
        held = self._held(version)
        required = self._install_projects(pinned)
        self._install(*held, *required, *RUNNER_REQUIREMENTS)
        toolchain.finish_install(env.site)
        absent = {}
        for companion in companions:
            self._say(f"installing {companion.name}")
            if absence := self._install_companion(companion, held):
                absent[companion.name] = absence
        origins = {name: each.origin for name, each in sorted(self._installed.items())}
        manifest = Manifest(self._spec.label, pinned, recipe, absent, origins)
        return replace(manifest, sources=self._sources, required=_digest(required))

    def refresh(self, built: Manifest) -> Manifest | None:
        """Edited projects are installed again. None where that is not enough."""
        if built.sources == self._sources:
            return built
        discard_manifest(self._env.prefix)
        required = self._install_projects(built.toolchain)
        renamed = self._installed.keys() - built.origins.keys()
        if renamed or built.required != _digest(required):
            self._installed.clear()
            return None
        origins = {**built.origins, **{name: each.origin for name, each in self._installed.items()}}
        return replace(built, sources=self._sources, origins=origins)

    def overruled(self, manifest: Manifest) -> list[str]:
        """Notes on what the projects ask for and do not get."""
        if not self._projects:
            return []
        versions = installed_packages([str(self._env.site), *self._host.sites])
        versions.setdefault(self._toolchain.distribution, manifest.toolchain.version)
        notes = (
            projects.overruled(name, need, versions.get(need.name or ""), self._spec)
            for name, need in self._project_needs(manifest.origins)
            if need.name in self._chosen
        )
        return [note for note in notes if note]

    @property
    def _shared_torch(self) -> str:
        return f"torch {self._host.torch} shared"

    @property
    def _chosen(self) -> set[str]:
        """The pins under test, which a project's own do not move."""
        ours = {Requirement(pin).name for pin in self._pins}
        return {self._toolchain.distribution, *ours, *self.order.pinned}

    def _installed_version(self) -> Version:
        if not (found := self._installed.get(name := self._toolchain.distribution)):
            raise MachineError(f"pip finds {name} outside the env; take it off the PYTHONPATH")
        return Version(found.version)

    def _held(self, version: Version) -> list[str]:
        """The pins, repeated in later steps so that pip fails rather than move them."""
        held = [] if self._is_bare else [f"{self._toolchain.distribution}=={version}", *self._pins]
        held += [str(need) for need in self.order.needs if not (need.constraint or need.url)]
        # By version, since pip would fetch and build a URL again.
        direct = (each for each in self._installed.values() if each.origin.direct)
        return [*held, *(f"{each.name}=={each.version}" for each in direct)]

    def _install(self, *arguments: str) -> None:
        limits = f"--constraint={self._env.prefix / 'constraints.txt'}"
        found = pip.install_listing(self._env.python, *arguments, limits, *self.order.options)
        for each in found:
            if _is_project(self._installed.get(each.name, each).origin):
                message = (
                    f"the pins replace the project {each.name} with its release {each.version}"
                )
                raise pip.Conflict(Outcome.IMPORT_ERROR, message)
            self._installed[each.name] = each
        check_hashes(self.order.needs, self._installed)

    def _install_projects(self, pinned: Identity) -> list[str]:
        """Without their dependencies. Return those that the pins under test leave open."""
        env, options = self._env, self.order.options
        variables = {**os.environ, **self._environment}
        variables |= self._toolchain.site_environment(env.site, pinned)
        variables["PATH"] = os.pathsep.join([str(env.python.parent), *os.get_exec_path(variables)])
        origins = {}
        for project in self._projects:
            self._say(f"installing the project in {project.folder.name}")
            found = projects.install(project, env.python, env.folder / "src", variables, *options)
            if found.name == self._toolchain.distribution:
                message = f"{project.folder.name} is {found.name} itself; gate a wheel or a git URL"
                raise InputError(message)
            self._installed[found.name], origins[found.name] = found, found.origin
        needs = [need for _, need in self._project_needs(origins) if need.name not in origins]
        # Any version will do for them, but they must be there, and with the extras asked for.
        needs = [replace(n, specifier="", url=None) if n.name in self._chosen else n for n in needs]
        needs = [n for n in needs if n.name != self._toolchain.distribution]
        return sorted(map(str, without_runner_conflicts(needs)[0]))

    def _project_needs(self, origins: Mapping[str, Origin]) -> list[tuple[str, Dependency]]:
        extras = [extra for project in self._projects for extra in project.extras]
        names = [name for name, origin in origins.items() if _is_project(origin)]
        site, markers = self._env.site, self._host.markers
        return [
            (n, need) for n in names for need in projects.requirements(site, n, extras, markers)
        ]

    def _install_companion(self, companion: Companion, held: list[str]) -> Absence | None:
        try:
            if companion.aside:
                target = f"--target={aside_folder(self._env.prefix, companion.name)}"
                pip.install(self._env.python, *companion.requirements, "--no-deps", target)
            else:
                self._install(*companion.requirements, *held)
        except pip.Conflict as conflict:
            return Absence(Outcome.UNSUPPORTED, str(conflict))
        except EnvFailure as failure:
            return Absence(Outcome.MACHINE_ERROR, str(failure))
        return None


def _resolve(
    name: EnvName, host: BasePython, built: Manifest | None, say: Callable[[str], None]
) -> tuple[Version, bool]:
    """A series is looked up on every run: a stale patch release would answer for the new one.

    The flag says that this could not be done.
    """
    if not name.is_series:
        return name.version, False
    try:
        return pip.newest(host.python, name.requirement), False
    except EnvFailure as failure:
        if built is None or failure.outcome is not Outcome.MACHINE_ERROR:
            raise
    say(f"cannot ask for a newer release, so {built.toolchain} stays")
    return Version(built.toolchain.version), True


def _lay_out(env: Env, hidden: Sequence[str], host: BasePython) -> None:
    private.remove_temp(env.caches)
    for folder in (env.prefix, env.mirrors, env.caches):
        if folder.exists():
            shutil.rmtree(folder)
    pip.make_venv(host.python, env.prefix)
    mirrors = mirror(host.sites, env.mirrors, hidden=(*hidden, PACKAGE.name))
    # Paths from a .pth file come after the env's own packages, so the pins win.
    (env.site / "zz-kernelgate-machine.pth").write_text("".join(f"{m}\n" for m in mirrors))
    (env.site / PACKAGE.name).symlink_to(PACKAGE)
    (env.site / _STARTUP_FILE).symlink_to(PACKAGE / _STARTUP_FILE)


def _is_project(origin: Origin) -> bool:
    return origin.hash.startswith(projects.SOURCES)


def _digest(*ingredients: object) -> str:
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()
