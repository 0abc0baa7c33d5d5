"""Reads uv.lock and pylock.toml."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qs, urlsplit

from packaging.markers import Marker
from packaging.utils import canonicalize_name
from packaging.version import Version

from kernelgate.envs.pins import groups, urls
from kernelgate.envs.pins.dependencies import at_location, at_path, canonical, from_git
from kernelgate.envs.pins.files import File
from kernelgate.envs.pins.model import Dependency, Markers, Pins, merged
from kernelgate.toolchains import TOOLCHAINS

Table = Mapping[str, Any]

#: A lock's default index, in whose place this machine's pip uses its own.
_PYPI = "https://pypi.org/simple"


def read_uv_lock(file: File, markers: Markers, asked: Sequence[str]) -> Pins:
    """Read the project's direct dependencies as requirements, and the rest as constraints.

    That way, sharing the machine's torch does not install the CUDA libraries locked for torch.
    """
    data = file.toml()
    _check_version(data.get("version", 1))
    packages = [
        package
        for package in data.get("package", [])
        if any(_holds(each, markers) for each in package.get("resolution-markers", [None]))
    ]
    roots = [package for package in packages if _folder(package) == "."]
    others = [package for package in packages if package not in roots]

    def reached(edges: Iterable[Table]) -> list[Dependency]:
        return list(_walk(edges, packages, file, markers))

    # Without a project, as in a script's lock or a bare workspace, everything is wanted.
    edges = [edge for root in roots for edge in root.get("dependencies", [])] if roots else others
    lists: dict[str, list[Dependency]] = {}
    for root in roots:
        for table in ("optional-dependencies", "dev-dependencies"):
            for name, listed in root.get(table, {}).items():
                lists.setdefault(canonicalize_name(name), []).extend(reached(listed))
    pins = groups.choose(file, reached(edges) + groups.own_project(file), lists, asked)
    names = [package["name"] for package in others]
    spare = (p for p in others if names.count(p["name"]) == 1 and "registry" in p.get("source", {}))
    limits = tuple(replace(_uv_dependency(package, file), constraint=True) for package in spare)
    registries = (package.get("source", {}).get("registry") for package in others)
    return pins + Pins(limits, _index_options(registries, file))


def _walk(
    edges: Iterable[Table], packages: Sequence[Table], file: File, markers: Markers
) -> Iterator[Dependency]:
    waiting, seen = [(edge, True) for edge in edges], set()
    while waiting:
        edge, wanted = waiting.pop(0)
        extras = canonical(edge.get("extra", ()))
        same = [key for key in ("name", "version", "source") if key in edge]
        package = next((p for p in packages if all(p.get(k) == edge[k] for k in same)), None)
        if not (package and _holds(edge.get("marker"), markers)):
            continue
        if (key := (id(package), extras, wanted)) in seen:
            continue
        seen.add(key)
        onward = list(package.get("dependencies", []))
        onward += [e for x in extras for e in package.get("optional-dependencies", {}).get(x, [])]
        waiting += [(each, _folder(package) is not None) for each in onward]
        if _folder(package) != "." and "virtual" not in package.get("source", {}):
            dep = _uv_dependency(package, file)
            yield replace(dep, extras=extras if wanted else (), constraint=not wanted)


def _folder(package: Table) -> str | None:
    source = package.get("source", {})
    return next((source[k] for k in ("virtual", "editable", "directory") if k in source), None)


def _uv_dependency(package: Table, file: File) -> Dependency:
    source = package.get("source", {})
    if path := _folder(package) or source.get("path"):
        return _locked(package, at_path(file.beside(path)))
    if "git" in source:
        url = urlsplit(source["git"])
        subdirectory = parse_qs(url.query).get("subdirectory", [""])[0]
        repository = source["git"].partition("#")[0].partition("?")[0]
        return _locked(package, from_git(repository, url.fragment, subdirectory))
    return _locked(package, Dependency(None, url=source["url"]) if "url" in source else None)


def read_pylock(file: File, markers: Markers, asked: Sequence[str]) -> Pins:
    data = file.toml()
    _check_version(Version(data.get("lock-version", "1")).major)
    extras, named = (canonical(data.get(key, [])) for key in ("extras", "dependency-groups"))
    default = frozenset(canonical(data.get("default-groups", [])))

    def chosen(*names: str) -> list[Dependency]:
        sets = {"extras": frozenset(names), "dependency_groups": default | frozenset(names)}
        packages = (
            p for p in data.get("packages", []) if _holds(p.get("marker"), {**markers, **sets})
        )
        return [dep for package in packages for dep in _pylock_dependencies(package, file)]

    base = chosen()
    lists = {name: [n for n in chosen(name) if n not in base] for name in (*extras, *named)}
    indexes = [package.get("index") for package in data.get("packages", [])]
    wheels = (wheel for package in data.get("packages", []) for wheel in package.get("wheels", []))
    indexes += [str(PurePosixPath(wheel["path"]).parent) for wheel in wheels if "path" in wheel]
    pins = groups.choose(file, base + groups.own_project(file), lists, asked)
    return Pins(merged(pins.deps), _index_options(indexes, file), pins.unused)


def _pylock_dependencies(package: Table, file: File) -> Iterator[Dependency]:
    if vcs := package.get("vcs"):
        repository = vcs.get("url") or file.beside(vcs["path"]).path.resolve().as_uri()
        yield _locked(package, from_git(repository, vcs["commit-id"], vcs.get("subdirectory")))
    elif location := package.get("archive") or package.get("directory"):
        if "url" in location:
            yield _locked(package, at_location(location["url"], file))
        elif location["path"] != ".":
            yield _locked(package, at_path(file.beside(location["path"])))
    else:
        # The format does not say what depends on what, so torch's packages are known by name.
        dep = _locked(package, None)
        yield replace(dep, constraint=_comes_with_torch(str(dep.name)))


def _comes_with_torch(name: str) -> bool:
    owner = next((each for each in TOOLCHAINS.values() if each.owns_package(name)), None)
    if owner:
        return owner.comes_with_torch and name == owner.distribution
    return name.startswith("nvidia-")


def _locked(package: Table, location: Dependency | None) -> Dependency:
    """The package at its version or its location, with the digests of its files."""
    if location and location.folder:
        return location
    digests = {}
    for entry in (*package.get("wheels", []), package.get("sdist", {}), package.get("archive", {})):
        digest = entry.get("hashes", {}).get("sha256") or entry.get("hash", "").partition(":")[2]
        name = entry.get("name") or entry.get("filename") or entry.get("path") or entry.get("url")
        if digest and name:
            digests[urls.leaf(name) if urls.is_url(name) else PurePosixPath(name).name] = digest
    return Dependency(
        canonicalize_name(package["name"], validate=True),
        "" if location else f"=={Version(package['version'])}",
        url=location.url if location else None,
        hashes=tuple(digests.values()),
        files=tuple(digests),
    )


def _index_options(indexes: Iterable[str | None], file: File) -> tuple[str, ...]:
    options = []
    for index in dict.fromkeys(filter(None, indexes)):
        if not urls.is_url(index):
            options.append(f"--find-links={file.beside(index).path.resolve()}")
        elif index.rstrip("/") != _PYPI:
            options.append(f"--extra-index-url={index}")
    return tuple(options)


def _holds(marker: str | None, markers: Mapping[str, Any]) -> bool:
    return not marker or Marker(marker).evaluate(dict(markers))


def _check_version(major: object) -> None:
    if major != 1:
        raise ValueError(f"the lock has format {major!r}, and this reads 1; upgrade kernelgate")
