"""Builds a pinned env, or finds it built."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from kernelgate.envs import pip
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.host import Host
from kernelgate.envs.manifest import Absence, Manifest, aside_folder, read_manifest, write_manifest
from kernelgate.envs.mirror import mirror
from kernelgate.envs.names import EnvName
from kernelgate.envs.pins import Companion, pins_of
from kernelgate.outcomes import Outcome

PACKAGE = Path(__file__).parents[1]

#: All that the plugin needs. It stays short and loose, so that it never moves a pin under test.
RUNNER_REQUIREMENTS = (
    *("pytest>=8.4", "pytest-xdist>=3.8"),
    *("filelock", "nvidia-ml-py", "packaging", "psutil"),
)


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
    def caches(self) -> Path:
        """Emptied with every build, so that one version's binary never answers for another."""
        return self.folder / "caches"


def provide(
    env: Env,
    name: EnvName,
    host: Host,
    companions: Sequence[Companion],
    say: Callable[[str], None],
    *,
    recreate: bool = False,
    libraries: str | None = None,
) -> Manifest:
    """Raises EnvFailure where the toolchain cannot be installed. `libraries` names its tools."""
    built = None if recreate or not env.python.exists() else read_manifest(env.prefix)
    version = _resolve(name, host, built, say)
    pins = pins_of(name.toolchain, version, name.factors)
    steps = name.toolchain.install_steps(version, name.factors)
    steps[0] += pins
    lent = [sorted(info.name for info in Path(site).glob("*.dist-info")) for site in host.sites]
    pinned = name.toolchain.pinned(version, name.factors)
    pinned = replace(pinned, libraries=libraries or pinned.libraries)
    ingredients = (steps, pinned, name.source, companions, RUNNER_REQUIREMENTS, host, lent, PACKAGE)
    recipe = hashlib.sha256(repr(ingredients).encode()).hexdigest()
    if built and built.recipe == recipe and built.is_complete:
        return built
    pin = f"{name.toolchain.distribution}=={version}"
    say(f"installing {pin}, with torch {host.torch} shared")
    _lay_out(env, name, host)
    if name.source:
        name.toolchain.link_source(name.source, env.site)
    else:
        for step in steps:
            pip.install(env.python, *step)
    # The pin is repeated, so that pip fails rather than move it.
    held = [] if name.toolchain.headers_only else [pin, *pins]
    pip.install(env.python, *RUNNER_REQUIREMENTS, *held)
    name.toolchain.finish_install(env.site)
    absent = {}
    for companion in companions:
        say(f"installing {companion.name}")
        if absence := _install_companion(env, companion, pin):
            absent[companion.name] = absence
    manifest = Manifest(str(name), pinned, recipe, absent)
    write_manifest(env.prefix, manifest)
    return manifest


def _resolve(
    name: EnvName, host: Host, built: Manifest | None, say: Callable[[str], None]
) -> Version:
    """A series is looked up on every run: a stale patch release would answer for the new one."""
    if not name.is_series:
        return name.version
    try:
        return pip.newest(host.python, name.requirement)
    except EnvFailure as failure:
        if built is None or failure.outcome is not Outcome.MACHINE_ERROR:
            raise
    say(f"cannot ask for a newer release, so {built.toolchain} stays")
    return Version(built.toolchain.version)


def _lay_out(env: Env, name: EnvName, host: Host) -> None:
    for folder in (env.prefix, env.mirrors, env.caches):
        if folder.exists():
            shutil.rmtree(folder)
    pip.make_venv(host.python, env.prefix)
    mirrors = mirror(host.sites, env.mirrors, hidden=(*name.toolchain.owns, PACKAGE.name))
    # Paths from a .pth file come after the env's own packages, so the pins win.
    (env.site / "zz-kernelgate-machine.pth").write_text("".join(f"{m}\n" for m in mirrors))
    (env.site / PACKAGE.name).symlink_to(PACKAGE)


def _install_companion(env: Env, companion: Companion, pin: str) -> Absence | None:
    folder = aside_folder(env.prefix, companion.name)
    arguments = ["--no-deps", f"--target={folder}"] if companion.aside else [pin]
    try:
        pip.install(env.python, *companion.requirements, *arguments)
    except pip.Conflict as conflict:
        return Absence(Outcome.UNSUPPORTED, str(conflict))
    except EnvFailure as failure:
        return Absence(Outcome.MACHINE_ERROR, str(failure))
    return None
