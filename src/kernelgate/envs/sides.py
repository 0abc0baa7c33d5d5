"""From the arguments that name envs to what they are built from."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from kernelgate.envs.base_python import likely_base_python
from kernelgate.envs.names import LOCAL, EnvName, parse_env_name
from kernelgate.envs.pins import urls
from kernelgate.envs.pins.dependencies import ARCHIVES, parse_dependency, split_extras
from kernelgate.envs.pins.model import Dependency, Markers, Pins
from kernelgate.envs.pins.reader import find_pins, read_pins
from kernelgate.envs.spec import Spec
from kernelgate.errors import InputError
from kernelgate.toolchains import TOOLCHAINS, Toolchain

_FILES = (".txt", ".in", ".toml", ".lock")


@dataclass(frozen=True)
class ParseContext:
    """What the meaning of an argument depends on."""

    markers: Markers = field(default_factory=dict)
    cache: Path | None = None
    #: The folder of a `local` env.
    headers: Path | None = None

    @classmethod
    def here(cls, cache: Path, headers: Path | None = None) -> "ParseContext":
        """For envs that are about to be built on this machine."""
        host = likely_base_python()
        return cls(host.markers if host else {}, cache, headers)


@dataclass(frozen=True)
class Side:
    """One argument as it was read, before `--with`."""

    label: str
    name: EnvName | None = None
    pins: Pins = field(default_factory=Pins)
    #: The pins file in the working tree, if it is one.
    file: Path | None = None

    def stated(self) -> dict[str, set[object]]:
        """All that it says of each package's version, whether or not that is installed."""
        needs = (*self.pins.needs, *self.pins.unused)
        if self.name:
            needs = (self.name.need,)
        stated: dict[str, set[object]] = {}
        for need in needs:
            if need.name and (said := need.version or urls.leaf(need.url or "") or need.specifier):
                stated.setdefault(need.name, set()).add(said)
        return stated


def read_side(text: str, reading: ParseContext) -> Side:
    """An env name, a pins file, a requirement, a wheel, a URL, or a folder of headers."""
    path = Path(text)
    is_requirement = "://" in text or re.match(r"[\w.-]+(\[.*\])?\s*([=<>!~]=|[<>])", text)
    if is_requirement or text.endswith(ARCHIVES):
        if not (need := _need(text, reading)):
            raise InputError(f"{_shown(text)}: its marker does not hold on this machine")
        label = urls.leaf(need.url) if need.url else text
        return Side(label, pins=Pins((need,)))
    if _is_name(text) and not path.is_file():
        name = parse_env_name(text, reading.headers)
        return Side(str(name), name)
    if path.is_dir():
        name = _headers(path)
        return Side(str(name), name)
    file, asked = find_pins(text, reading.cache)
    if not (file.revision or file.path.exists() or file.path.suffix in _FILES or "/" in text):
        parse_env_name(text)  # Says what an env name is.
    shown = replace(file, path=_relative(file.path))
    label = f"{shown}[{','.join(asked)}]" if asked else str(shown)
    try:
        pins = read_pins(file, reading.markers, asked)
    except InputError as error:
        if file.path.suffix in _FILES or not path.is_file():
            raise
        raise InputError(f"{text} is not JSON, so no record; as a pins file: {error}") from None
    return Side(label, pins=pins, file=None if file.revision else file.path)


def moved(sides: Sequence[Side]) -> set[str]:
    """The packages that all sides name, and not in the same way."""
    first, *others = (side.stated() for side in sides)
    return {
        name for other in others for name in first if other.get(name, first[name]) != first[name]
    }


def choose_toolchain(
    sides: Sequence[Side], added: Pins, wanted: str | None, *, built_in: bool
) -> Toolchain | None:
    """The toolchain under test in pins that name several: above all, the one whose pin moves."""
    if wanted:
        if wanted not in TOOLCHAINS:
            raise InputError(f"{wanted!r} is no toolchain; known: {', '.join(TOOLCHAINS)}")
        return TOOLCHAINS[wanted]
    if named := [side.name.toolchain for side in sides if side.name]:
        return named[0]
    changed = moved(sides)

    def rank(toolchain: Toolchain) -> tuple[bool, ...]:
        needs = [(side.pins + added).find(toolchain.distribution) for side in sides]
        required = any(need and not need.constraint for need in needs)
        moves = toolchain.distribution in changed
        return (all(needs), any(needs), required or not toolchain.incidental, moves, required)

    found = [toolchain for toolchain in TOOLCHAINS.values() if any(rank(toolchain)[:2])]
    best = [toolchain for toolchain in found if rank(toolchain) == max(map(rank, found))]
    best = [toolchain for toolchain in best if not toolchain.incidental] or best
    if len(best) > 1 and built_in:
        names = " and ".join(toolchain.name for toolchain in best)
        raise InputError(f"the pins hold {names}; choose whose suites run with --toolchain")
    return best[0] if best else None


def read_added(texts: Sequence[str], reading: ParseContext) -> Pins:
    """The values of `--with`: requirements, projects, and further pins files."""
    added = Pins()
    for text in texts:
        if split_extras(text)[0].endswith(_FILES) and "://" not in text:
            file, asked = find_pins(text, reading.cache)
            added += read_pins(file, reading.markers, asked)
        elif need := _need(text, reading):
            added += Pins((need,))
    return added


def to_spec(side: Side, toolchain: Toolchain | None, added: Pins, texts: Sequence[str]) -> Spec:
    """`added` is what the `texts` of `--with` ask for."""
    pins = side.pins
    if len(pins.needs) == 1 and pins.needs[0].url and not pins.needs[0].name:
        toolchain = _by_repository(pins.needs[0].url) or toolchain
        if not toolchain:
            raise InputError(f"{side.label}: say which toolchain this is, as in 'tilelang @ URL'")
        pins = replace(pins, needs=(replace(pins.needs[0], name=toolchain.distribution),))
    toolchain = side.name.toolchain if side.name else toolchain
    if not toolchain or not (side.name or (pins + added).find(toolchain.distribution)):
        known = [each.distribution for each in ([toolchain] if toolchain else TOOLCHAINS.values())]
        raise InputError(
            f"{side.label} pins no toolchain to test: it names no {' or '.join(known)}"
        )
    pinned = {need.name for need in added.needs if need.specifier or need.url}
    pinned -= {None, toolchain.distribution}
    replaced = [n for n in pins.needs if n.name in pinned and (n.specifier or n.url)]
    kept = [
        replace(n, specifier="", url=None, hashes=()) if n in replaced else n for n in pins.needs
    ]
    notes = tuple(f"--with takes the place of {urls.shortened(str(need))}" for need in replaced)
    words = [side.label, *(word for text in texts for word in ("--with", _shown(text)))]
    if side.name and side.name.source:
        words += ["--headers", str(_relative(side.name.source))]
    pins = replace(pins, needs=tuple(kept)) + added
    return Spec(side.label, toolchain, side.name, pins, shlex.join(words), notes)


def _need(text: str, reading: ParseContext) -> Dependency | None:
    try:
        return parse_dependency(text, reading.markers)
    except ValueError as error:
        raise InputError(str(error).splitlines()[0]) from None


def _is_name(text: str) -> bool:
    prefixes = tuple(f"{name}-" for name in TOOLCHAINS)
    is_file = text.endswith(_FILES) or bool(set(text) & set(":/["))
    return text.strip().lower().startswith(prefixes) and not is_file


def _headers(folder: Path) -> EnvName:
    refusals = []
    for toolchain in TOOLCHAINS.values():
        if toolchain.headers_only:
            try:
                return parse_env_name(f"{toolchain.name}-{LOCAL}", folder)
            except InputError as error:
                refusals.append(str(error))
    raise InputError(f"cannot read {folder}: Is a directory, and {'; '.join(refusals)}")


def _by_repository(url: str) -> Toolchain | None:
    name = canonicalize_name(urls.leaf(url).partition("@")[0])
    return next((each for each in TOOLCHAINS.values() if each.distribution == name), None)


def _relative(path: Path) -> Path:
    """Without the folders of this machine."""
    inside = path.absolute().is_relative_to(Path.cwd())
    return path.absolute().relative_to(Path.cwd()) if inside else Path(path.name)


def _shown(text: str) -> str:
    return re.sub(
        r"(?<![^\s@])/.*", lambda path: str(_relative(Path(path[0]))), urls.shortened(text)
    )
