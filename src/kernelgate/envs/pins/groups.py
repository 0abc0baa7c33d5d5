"""Which of a project's extras and dependency groups are installed."""

from collections.abc import Mapping, Sequence

from kernelgate.envs.pins.files import File
from kernelgate.envs.pins.model import Dependency, Pins, merged
from kernelgate.errors import InputError
from kernelgate.toolchains import TOOLCHAINS

#: What `uv sync` installs unasked.
DEFAULT = "dev"


def choose(
    file: File,
    base: Sequence[Dependency],
    groups: Mapping[str, Sequence[Dependency]],
    asked: Sequence[str],
) -> Pins:
    """Those asked for. Otherwise `dev`, and if the toolchain is still missing, the one with it."""
    if unknown := set(asked) - groups.keys():
        known = ", ".join(groups) or "none"
        raise InputError(f"{file} has no extra or group {min(unknown)!r}; it has: {known}")
    chosen = list(asked) or [name for name in groups if name == DEFAULT]
    if not asked and not _toolchains([*base, *groups.get(DEFAULT, ())]):
        having = {name: found for name, needs in groups.items() if (found := _toolchains(needs))}
        if len(set(having.values())) > 1:
            raise InputError(
                f"{file} pins its toolchain differently in {', '.join(having)}; "
                f"choose one, as in '{file}[{next(iter(having))}]'"
            )
        chosen += sorted(having, key=lambda name: len(groups[name]))[:1]
    needs = [*base, *(need for name in chosen for need in groups[name])]
    unused = (need for name in groups if name not in chosen for need in groups[name])
    return Pins(merged(needs), unused=tuple(unused))


def own_project(file: File) -> list[Dependency]:
    """Tests can import a package that lies beside them, but not one under src/."""
    folder = file.path.parent.resolve()
    hidden = any(folder.glob("src/*.py")) or any(folder.glob("src/*/*.py"))
    return (
        [Dependency(None, folder=folder)]
        if hidden and (folder / "pyproject.toml").is_file()
        else []
    )


def _toolchains(needs: Sequence[Dependency]) -> frozenset[str]:
    """Triton that only comes with torch is not what the project pins."""
    incidental = {each.distribution: each.incidental for each in TOOLCHAINS.values()}
    pinned = (need for need in merged(needs) if need.name in incidental)
    return frozenset(str(n) for n in pinned if not (n.constraint and incidental[str(n.name)]))
