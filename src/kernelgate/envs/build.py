"""Installs the pins into an env, unless the env is already built from the same ones."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from kernelgate import PACKAGE
from kernelgate.envs import install_plan, projects, store
from kernelgate.envs.base_python import BasePython
from kernelgate.envs.companions import Companion, companions_of, pins_of
from kernelgate.envs.failure import Conflict, EnvFailure
from kernelgate.envs.install_plan import RUNNER_REQUIREMENTS
from kernelgate.envs.layout import STARTUP_FILE, Env, mirror
from kernelgate.envs.pins.model import Dependency
from kernelgate.envs.resolver import Release, Resolver
from kernelgate.envs.settings import Settings
from kernelgate.envs.spec import Spec, SuiteSource
from kernelgate.envs.uv import Uv
from kernelgate.errors import InputError
from kernelgate.machine import digests
from kernelgate.machine import manifest as manifests
from kernelgate.machine.manifest import STALE, Absence, Manifest
from kernelgate.machine.provenance import installed_packages
from kernelgate.records import Identity
from kernelgate.records.model import Origin
from kernelgate.records.outcomes import Outcome
from kernelgate.toolchains.installer import Tools


def ensure_env(
    env: Env, spec: Spec, base: BasePython, tools: Tools, source: SuiteSource, settings: Settings
) -> Manifest:
    """Build or update the env as needed. Raises EnvFailure if the pins cannot be installed."""
    companions = _companions(spec, source)
    exists = env.python.exists() and not settings.recreate
    built = manifests.read_manifest(env.prefix) if exists else None
    if built and (changed := store.changed_file(env.prefix)):
        spec.log(f"{changed} was changed or is missing, so the env is built again")
        built = None
    version, stale = resolve_version(spec, base, built, settings)
    build = Build(env, spec, version, base, tools, settings)
    shared = [sorted(info.name for info in Path(site).glob("*.dist-info")) for site in base.sites]
    recipe = digests.of_values(
        (build.steps, replace(build.plan, notes=()), version, spec.name and spec.name.source),
        (tools.libraries, companions, RUNNER_REQUIREMENTS, base, shared, PACKAGE, STARTUP_FILE),
    )
    current = built if built and built.recipe == recipe and built.is_complete else None
    manifest = (current and build.refresh(current)) or build.rebuild(recipe, companions)
    if manifest is not current:
        store.stamp(env.prefix)
        (env.prefix / store.SIZE).unlink(missing_ok=True)
    # The label and the notes are set on every run, since pins files with equal pins share an env.
    notes = tuple(dict.fromkeys([*build.plan.notes, *build.overruled(manifest), *[STALE] * stale]))
    manifest = replace(manifest, env=spec.label, arguments=spec.arguments, notes=notes)
    manifests.write_manifest(env.prefix, manifest)
    return manifest


def _companions(spec: Spec, source: SuiteSource) -> tuple[Companion, ...]:
    return companions_of(spec.toolchain) if source is SuiteSource.BUILT_IN else ()


def resolve_version(
    spec: Spec, base: BasePython, built: Manifest | None, settings: Settings
) -> tuple[Version | None, bool]:
    """The version that an env name means, and whether it may be stale for want of an index.

    A series is looked up on every run, so that a new patch release is the one tested.
    """
    if not (spec.name and spec.name.is_series):
        return spec.name.version if spec.name else None, False
    if unlisted := [v for v in spec.toolchain.unlisted if spec.name.dependency.admits(str(v))]:
        return max(unlisted), False
    resolver = Resolver(Uv(settings.cache.absolute(), spec.pins.install_options), base.python)
    try:
        with _advising(spec):
            newest = resolver.resolve([str(spec.name.dependency), "--no-deps"])[0]
        return Version(newest.version), False
    except EnvFailure as failure:
        if built is None or failure.outcome is not Outcome.MACHINE_ERROR:
            raise
    spec.log(f"cannot ask for a newer release, so {built.toolchain} stays")
    return Version(built.toolchain.version), True


@contextlib.contextmanager
def _advising(spec: Spec) -> Iterator[None]:
    """Add to a failure to find the toolchain's release how else to get it."""
    try:
        yield
    except EnvFailure as failure:
        name = spec.name
        if not (name and not name.source and (advice := spec.toolchain.how_to_get(name.version))):
            raise
        raise type(failure)(failure.outcome, f"{advice}\n{failure}") from None


class Build:
    """The steps that install one env."""

    def __init__(
        self,
        env: Env,
        spec: Spec,
        version: Version | None,
        base: BasePython,
        tools: Tools,
        settings: Settings,
    ) -> None:
        self._env, self._spec, self._version, self._base = env, spec, version, base
        self._toolchain, self._tools = spec.toolchain, tools
        self.plan = plan = install_plan.plan_install(spec, base, settings)
        self._uv = uv = Uv(settings.cache.absolute(), plan.options)
        self._resolver = Resolver(uv, base.python, plan.constraints, list(map(str, plan.overrides)))
        self.store = store.Store(uv, base.python, base.python_version)
        self.torch = "its own torch" if "torch" in plan.hidden else f"torch {base.torch} shared"
        self._projects = [projects.Project.of(dep, settings.own_paths) for dep in plan.projects]
        self._sources = digests.of_values([each.digest for each in self._projects])
        self._installed: dict[str, Release] = {}
        #: Headers are installed without their dependencies, so later steps must not name them.
        self._is_bare = spec.toolchain.headers_only and spec.name is not None
        self._is_unlisted = version in spec.toolchain.unlisted
        self._shared = settings.cache.absolute()
        #: The pins of matrix/pins for an env name, except those that the user's own replace.
        self._pins: list[str] = []
        #: The arguments of each install.
        self.steps = [plan.requirements]
        if spec.name and version:
            ours = pins_of(spec.toolchain, version, spec.factors)
            self._pins = [pin for pin in ours if Requirement(pin).name not in plan.pinned]
            has_wheel = not (spec.name.source or self._is_unlisted)
            steps = spec.toolchain.install_steps(version, spec.factors) if has_wheel else []
            if self._is_bare:
                self.steps = [step for step in (*steps, plan.requirements) if step]
            else:
                self.steps = [[*steps[0], *self._pins, *plan.requirements], *steps[1:]]
        #: The packages whose versions are under test, which a project's own pins do not move.
        self._tested = {spec.toolchain.distribution, *plan.pinned}
        self._tested |= {Requirement(pin).name for pin in self._pins}

    def rebuild(self, recipe: str, companions: Sequence[Companion]) -> Manifest:
        toolchain, env, spec, base = self._toolchain, self._env, self._spec, self._base
        what = f"{toolchain.distribution}=={self._version}" if spec.name else "its pins"
        spec.log(f"installing {what}, with {self.torch}")
        env.create(base, self.plan.hidden)
        if spec.name and spec.name.source:
            toolchain.link_source(spec.name.source, env.site)
        elif self._version and self._is_unlisted:
            toolchain.install_unlisted(self._version, env.site, self._shared, spec.log)
        for step in self.steps:
            with _advising(spec) if "--no-deps" in step else contextlib.nullcontext():
                self._install(*step)
        version = self._version or self._installed_version()
        if not spec.name:
            for step in toolchain.install_steps(version, spec.factors)[1:]:
                self._install(*step)
        pinned = toolchain.pinned(version, spec.factors)
        pinned = replace(pinned, libraries=self._tools.libraries or pinned.libraries)
        frozen = self._frozen(version)
        required = self._install_projects(pinned)
        self._install(*frozen, *required, *RUNNER_REQUIREMENTS)
        toolchain.finish_install(env.site)
        absent = {c.name: why for c in companions if (why := self._install_companion(c, frozen))}
        origins = {name: each.origin for name, each in sorted(self._installed.items())}
        manifest = Manifest(spec.label, pinned, recipe, absent, origins)
        return replace(manifest, sources=self._sources, required=digests.of_values(required))

    def preview(self, source: SuiteSource) -> tuple[list[Release], list[str]]:
        """What `rebuild` would install, and why not a companion. The env must be a scratch one."""
        mirror(self._base.sites, self._env.mirrors, self.plan.hidden)
        present = list(metadata.distributions(path=list(map(str, self._env.all_sites))))
        wanted = [each for step in self.steps if "--no-deps" not in step for each in step]
        bare = self.steps[0] if self.steps and "--no-deps" in self.steps[0] else []
        # As in a build, a project's own pins give way to those under test.
        tested = [each for each in wanted if re.split(r"[^\w.-]", each)[0] in self._tested]
        overrides = [*self._resolver.overrides, *(tested if self._projects else ())]
        resolver = replace(self._resolver, overrides=overrides)
        for number, project in enumerate(self._projects):
            copy = project.copy(self._env.folder / "src" / str(number))
            wanted.append(str(Dependency(None, extras=project.extras, folder=copy)))
        wanted += RUNNER_REQUIREMENTS
        releases, notes = resolver.resolve(wanted, present), []
        for companion in _companions(self._spec, source):
            try:
                if companion.aside:
                    bare = [*bare, *companion.requirements, "--no-deps"]
                else:
                    releases = resolver.resolve([*wanted, *companion.requirements], present)
                    wanted += companion.requirements
            except Conflict as conflict:
                notes.append(str(conflict).partition("\n")[0])
        return [*releases, *(resolver.resolve(list(dict.fromkeys(bare))) if bare else ())], notes

    def refresh(self, built: Manifest) -> Manifest | None:
        """Reinstall the projects if they were edited. Return None if the env needs a rebuild."""
        if built.sources == self._sources:
            return built
        manifests.discard_manifest(self._env.prefix)
        required = self._install_projects(built.toolchain)
        renamed = self._installed.keys() - built.origins.keys()
        if renamed or built.required != digests.of_values(required):
            self._installed.clear()
            return None
        origins = {**built.origins, **{name: each.origin for name, each in self._installed.items()}}
        return replace(built, sources=self._sources, origins=origins)

    def overruled(self, manifest: Manifest) -> list[str]:
        """A note for each of the projects' own pins that the pins under test override."""
        if not self._projects:
            return []
        versions = installed_packages([str(self._env.site), *self._base.sites])
        versions.setdefault(self._toolchain.distribution, manifest.toolchain.version)
        notes = (
            projects.overruled(name, dep, versions.get(dep.name or ""), self._spec)
            for name, dep in self._project_deps(manifest.origins)
            if dep.name in self._tested
        )
        return [note for note in notes if note]

    def _installed_version(self) -> Version:
        return Version(self._installed[self._toolchain.distribution].version)

    def _frozen(self, version: Version) -> list[str]:
        """The pins to repeat in later steps, so that those fail rather than move them."""
        pins = [] if self._is_bare else [f"{self._toolchain.distribution}=={version}", *self._pins]
        pins += [str(dep) for dep in self.plan.deps if not (dep.constraint or dep.url)]
        # A URL is repeated as its version, since it could name another commit by now.
        direct = (each for each in self._installed.values() if each.origin.direct)
        return [*pins, *(f"{each.name}=={each.version}" for each in direct)]

    def _install(self, *arguments: str) -> None:
        present = metadata.distributions(path=list(map(str, self._env.all_sites)))
        resolver = replace(self._resolver, python=str(self._env.python))  # Builds may need the env.
        for each in (releases := resolver.resolve(arguments, present)):
            if projects.is_project(self._installed.get(each.name, each).origin):
                what = f"the project {each.name} with its release {each.version}"
                raise Conflict(Outcome.IMPORT_ERROR, f"the pins replace {what}")
            self._installed[each.name] = each
        install_plan.check_hashes(self.plan.deps, self._installed)
        self.store.install(releases, self._env.prefix)

    def _install_projects(self, pinned: Identity) -> list[str]:
        """Install the projects without their dependencies, and return those for a later step."""
        env = self._env
        variables = {**os.environ, **self._tools.environment}
        variables |= self._toolchain.site_environment(env.site, pinned)
        variables["PATH"] = os.pathsep.join([str(env.python.parent), *os.get_exec_path(variables)])
        origins = {}
        for project in self._projects:
            self._spec.log(f"installing the project in {project.folder.name}")
            found = projects.install(project, self._uv, env.python, env.folder / "src", variables)
            if found.name in (self._toolchain.distribution, *self._spec.subjects):
                message = f"{project.folder.name} is {found.name} itself; gate a wheel or a git URL"
                raise InputError(message)
            self._installed[found.name], origins[found.name] = found, found.origin
        provided = {*origins, self._toolchain.distribution}
        deps = [dep for _, dep in self._project_deps(origins) if dep.name not in provided]
        # A package under test keeps its version, but must be there with the extras asked for.
        deps = [replace(d, specifier="", url=None) if d.name in self._tested else d for d in deps]
        return sorted(map(str, install_plan.without_runner_conflicts(deps)[0]))

    def _project_deps(self, origins: Mapping[str, Origin]) -> list[tuple[str, Dependency]]:
        extras = [extra for project in self._projects for extra in project.extras]
        names = [name for name, origin in origins.items() if projects.is_project(origin)]
        site, markers = self._env.site, self._base.markers
        return [(n, dep) for n in names for dep in projects.requirements(site, n, extras, markers)]

    def _install_companion(self, companion: Companion, frozen: list[str]) -> Absence | None:
        self._spec.log(f"installing {companion.name}")
        try:
            if companion.aside:
                target = f"--target={manifests.aside_folder(self._env.prefix, companion.name)}"
                options = ("--no-deps", "--link-mode=copy", "--compile-bytecode", target)
                self._uv.pip("install", self._env.python, companion.requirements, *options)
            else:
                self._install(*companion.requirements, *frozen)
        except Conflict as conflict:
            return Absence(Outcome.UNSUPPORTED, str(conflict))
        except EnvFailure as failure:
            return Absence(Outcome.MACHINE_ERROR, str(failure))
        return None
