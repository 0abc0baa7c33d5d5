"""Chooses which of a project's extras and dependency groups are installed."""

from collections.abc import Mapping, Sequence

from kernelgate.envs.pins.files import File
from kernelgate.envs.pins.model import Dependency, Pins, merged
from kernelgate.errors import InputError
from kernelgate.toolchains import TOOLCHAINS

#: The group that `uv sync` installs by default.
DEFAULT = "dev"


def choose(
    file: File,
    base: Sequence[Dependency],
    groups: Mapping[str, Sequence[Dependency]],
    asked: Sequence[str],
) -> Pins:
    """`base` and the groups `asked` for. By default `dev`, and a group with the toolchain."""
    if unknown := set(asked) - groups.keys():
        known = ", ".join(groups) or "none"
        raise InputError(f"{file} has no extra or group {min(unknown)!r}; it has: {known}")
    chosen = list(asked) or [name for name in groups if name == DEFAULT]
    if not asked and not _toolchains([*base, *groups.get(DEFAULT, ())]):
        having = {name: found for name, deps in groups.items() if (found := _toolchains(deps))}
        if len(set(having.values())) > 1:
            raise InputError(
                f"{file} pins its toolchain differently in {', '.join(having)}; "
                f"choose one, as in '{file}[{next(iter(having))}]'"
            )
        chosen += sorted(having, key=lambda name: len(groups[name]))[:1]
    deps = [*base, *(dep for name in chosen for dep in groups[name])]
    unused = (dep for name in groups if name not in chosen for dep in groups[name])
    return Pins(merged(deps), unused=tuple(unused))


def own_project(file: File) -> list[Dependency]:
    """The project itself, if its code is under src/, where tests cannot import it uninstalled."""
    folder = file.path.parent.resolve()
    under_src = any(folder.glob("src/*.py")) or any(folder.glob("src/*/*.py"))
    is_project = (folder / "pyproject.toml").is_file()
    return [Dependency(None, folder=folder)] if under_src and is_project else []


def _toolchains(deps: Sequence[Dependency]) -> frozenset[str]:
    """The toolchains that these pin, without one that only another package brings."""
    incidental = {each.distribution: each.incidental for each in TOOLCHAINS.values()}
    pinned = (dep for dep in merged(deps) if dep.name in incidental)
    return frozenset(str(n) for n in pinned if not (n.constraint and incidental[str(n.name)]))
