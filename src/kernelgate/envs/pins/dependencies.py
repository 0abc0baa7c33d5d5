"""One requirement, as pip takes it: a name, a URL, an archive or a project's folder."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from kernelgate.envs.pins import urls
from kernelgate.envs.pins.files import File
from kernelgate.envs.pins.model import Dependency, Markers

ARCHIVES = (".whl", ".tar.gz", ".zip")


def parse_dependency(text: str, markers: Markers, within: File | None = None) -> Dependency | None:
    """None where its marker does not hold. Raises ValueError."""
    text = text.strip()
    place, *marker = re.split(r"\s+;|;\s+" if urls.is_url(text) else ";", text, maxsplit=1)
    path, extras = split_extras(place.strip())
    if urls.is_url(path) or _is_path(path):
        if marker and not Marker(marker[0]).evaluate(dict(markers)):
            return None
        return replace(at_place(path, within), extras=extras)
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise ValueError(f"{urls.shortened(text)[:80]!r} is not a requirement") from None
    if requirement.marker and not requirement.marker.evaluate(dict(markers)):
        return None
    need = at_place(requirement.url, within) if requirement.url else Dependency(None)
    return replace(
        need,
        name=None if need.folder else canonicalize_name(requirement.name),
        specifier=str(requirement.specifier),
        extras=canonical(requirement.extras),
    )


def at_place(place: str, within: File | None) -> Dependency:
    """A URL, or a path from the current folder as pip reads it, or else from the file's own."""
    if urls.is_url(place) and not place.startswith("file:"):
        return Dependency(urls.named_by(place), url=place)
    path = unquote(urlsplit(place).path) if place.startswith("file:") else place
    here = replace(within or File(Path()), path=Path(path))
    if within and not here.path.exists() and not here.on_disk():
        here = within.beside(path)
    return at_path(here)


def at_path(file: File) -> Dependency:
    if not (found := file.on_disk()):
        raise ValueError(f"there is no file or folder {file.path}")
    if not found.is_dir():
        return Dependency(urls.named_by(found.as_uri()), url=found.as_uri())
    if not any((found / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise ValueError(f"{file.path} is no project: it has no pyproject.toml or setup.py")
    return Dependency(None, folder=found)


def from_git(repository: str, revision: str | None, subdirectory: str | None) -> Dependency:
    url = f"git+{repository.removeprefix('git+')}{f'@{revision}' if revision else ''}"
    return Dependency(None, url=f"{url}#subdirectory={subdirectory}" if subdirectory else url)


def split_extras(text: str) -> tuple[str, tuple[str, ...]]:
    """`.[test,gpu]` is a path and two extras."""
    match = re.fullmatch(r"(.+)\[([\w\s,.-]*)\]", text)
    return (match[1], canonical(match[2].replace(",", " ").split())) if match else (text, ())


def canonical(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({canonicalize_name(name) for name in names}))


def _is_path(text: str) -> bool:
    is_named = re.match(r"[\w.-]+\s*(\[.*?\])?\s*@", text) and not text.startswith(".")
    return not is_named and (text.startswith(".") or "/" in text or text.endswith(ARCHIVES))
