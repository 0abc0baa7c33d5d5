"""Reads the dependencies in a pyproject.toml, with uv's sources and constraints."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from kernelgate.envs.pins import groups
from kernelgate.envs.pins.dependencies import at_path, from_git, parse_dependency
from kernelgate.envs.pins.files import File
from kernelgate.envs.pins.model import Dependency, Markers, Pins
from kernelgate.errors import InputError


def read_pyproject(file: File, markers: Markers, asked: Sequence[str]) -> Pins:
    data = file.toml()
    project, uv = data.get("project", {}), data.get("tool", {}).get("uv", {})
    extras = _by_name(project.get("optional-dependencies", {}))
    named = _by_name(data.get("dependency-groups", {}))
    own = canonicalize_name(project.get("name", ""))

    def expand(entries: Sequence[Any], inside: tuple[str, ...] = ()) -> Iterator[Dependency]:
        if not isinstance(entries, list):
            raise ValueError("dependencies must be a list")
        for entry in entries:
            included = {}
            if isinstance(entry, dict):
                name = canonicalize_name(entry["include-group"])
                included = {f"group {name}": named[name]}
            elif (dep := parse_dependency(entry, markers, file)) and dep.name == own:
                included = {f"extra {name}": extras[name] for name in dep.extras}
            elif dep:
                yield dep
            for key in included.keys() - set(inside):
                yield from expand(included[key], (*inside, key))

    base = [*expand(project.get("dependencies", [])), *groups.own_project(file)]
    lists = {
        name: list(expand(extras.get(name, []) + named.get(name, []))) for name in extras | named
    }
    pins = groups.choose(file, base, lists, asked)
    limits = (replace(n, constraint=True) for n in expand(uv.get("constraint-dependencies", [])))
    pins += Pins(tuple(limits))
    return _with_sources(pins, uv, file, markers)


def project_name(folder: Path) -> str | None:
    """The name in the folder's pyproject.toml, if there is one."""
    try:
        return canonicalize_name(File(folder / "pyproject.toml").toml()["project"]["name"])
    except (InputError, KeyError, TypeError, AttributeError):
        return None


def _by_name(table: Mapping[str, Any]) -> dict[str, Any]:
    return {canonicalize_name(name): value for name, value in table.items()}


def _with_sources(pins: Pins, uv: Mapping[str, Any], file: File, markers: Markers) -> Pins:
    """Apply `[tool.uv.sources]`, since a bump may change only where a package comes from."""
    sources, indexes = _by_name(uv.get("sources", {})), uv.get("index", [])
    used = [index["url"] for index in indexes if not index.get("explicit")]
    deps = []
    for dep in pins.deps:
        listed = sources.get(dep.name or "", [])
        choices = listed if isinstance(listed, list) else [listed]
        choices = [s for s in choices if "marker" not in s or Marker(s["marker"]).evaluate(markers)]
        if len(choices) > 1 or any(source.get("workspace") for source in choices):
            raise ValueError(f"only uv can tell where {dep.name} comes from; use uv.lock")
        source = choices[0] if choices else {}
        if "git" in source:
            revision = source.get("rev") or source.get("tag") or source.get("branch")
            url = from_git(source["git"], revision, source.get("subdirectory")).url
            dep = replace(dep, url=url)
        elif "path" in source:
            found = at_path(file.beside(source["path"]))
            dep = replace(found, name=None if found.folder else dep.name, extras=dep.extras)
        elif "url" in source:
            dep = replace(dep, url=source["url"])
        used += [i["url"] for i in indexes if "index" in source and i["name"] == source["index"]]
        deps.append(dep)
    options = tuple(f"--extra-index-url={url}" for url in dict.fromkeys(used))
    return Pins(tuple(deps), options, pins.unused)
