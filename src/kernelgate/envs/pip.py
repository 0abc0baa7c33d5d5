"""Asks pip for this machine's index settings, for an index's releases, and for their sdists.

Apart from build isolation, no other setting of pip's or uv's applies: a constraint or `--user`
would change an answer.
"""

import ast
import functools
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.indexes import SOURCE, Source
from kernelgate.machine import lifetime
from kernelgate.records.outcomes import Outcome
from kernelgate.records.scrub import scrub

_LISTS = ("extra-index-url", "find-links", "trusted-host")
_SINGLE = (
    *("index-url", "no-index", "cert", "client-cert", "proxy"),
    *("keyring-provider", "timeout", "retries"),
)
_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}
_TRUE = ("1", "y", "yes", "t", "true", "on")
_PIP = (sys.executable, "-P", "-m", "pip")


@dataclass(frozen=True)
class Index:
    #: By pip's names for them. A switch that is on has the value "1".
    values: Mapping[str, str]
    lists: Mapping[str, Sequence[str]]
    #: The options of a pins file that choose among releases, such as `--pre`.
    others: tuple[str, ...]
    #: False with PIP_NO_BUILD_ISOLATION=0, for a project whose build needs the env's packages.
    isolates_builds: bool
    #: The packages that come from an index of their own, by name.
    sources: Mapping[str, Source]

    @classmethod
    def of(cls, options: Sequence[str] = ()) -> "Index":
        """The machine's settings, and after them a pins file's `options`."""
        machine = _machine_settings(tuple(os.environ.items()))
        values = {name: machine[name] for name in _SINGLE if name in machine}
        lists = {name: machine.get(name, "").split() for name in _LISTS}
        if values.get("no-index", "").lower() not in _TRUE:
            values.pop("no-index", None)
        others, sources = [], []
        for option in options:
            name, _, value = option.removeprefix("--").partition("=")
            if name in _LISTS:
                lists[name].append(value)
            elif name in _SINGLE:
                values[name] = value or "1"
            elif f"--{name}" == SOURCE:
                sources.append(Source.parse(value))
            else:
                others.append(option)
        isolates = machine.get("no-build-isolation", "1").lower() in _TRUE  # As pip reads it.
        if "no-index" in values:  # As in pip, this leaves only lists of files.
            sources = [each for each in sources if each.index.flat]
        return cls(values, lists, tuple(others), isolates, {s.package: s for s in sources})

    def only_for(self, package: str) -> "Index":
        """The settings for one package alone, in which its own index replaces all others."""
        if not (source := self.sources.get(package)):
            return self
        url, flat = source.index.url, source.index.flat
        values = {**self.values, **({"no-index": "1"} if flat else {"index-url": url})}
        lists = {**self.lists, "extra-index-url": [], "find-links": [url] * flat}
        return replace(self, values=values, lists=lists)

    def pip_environment(self) -> dict[str, str]:
        """The variables for a pip that has these settings, and no others."""
        settings = {**self.values, **{name: " ".join(each) for name, each in self.lists.items()}}
        ours = {f"PIP_{name.upper().replace('-', '_')}": text for name, text in settings.items()}
        return without_settings(os.environ) | ours | {"PIP_CONFIG_FILE": os.devnull}


def without_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables for an installer, which then reads no setting that it is not given."""
    kept = {name: text for name, text in variables.items() if not name.startswith(("PIP_", "UV_"))}
    return kept | {"GIT_TERMINAL_PROMPT": "0"}


def releases(python: str, distribution: str, *options: str, pre: bool = False) -> list[Version]:
    """The releases that fit the interpreter and are not yanked, oldest first.

    `options` are those of a pins file, which may name an index of its own.
    """
    index = Index.of(options).only_for(distribution)
    done = _ask(index, python, "index", "versions", distribution, *["--pre"] * pre)
    if not (listed := re.search(r"Available versions: (.+)", done.stdout)):
        cause = "the index is out of reach, or offers no release of"
        raise EnvFailure(Outcome.MACHINE_ERROR, f"{cause} {distribution}")
    return sorted(map(Version, listed[1].split(", ")))


def download_sdist(python: str, name: str, version: Version, folder: Path) -> Path:
    """Download a release's sdist into an empty folder. pip runs its build backend to check it."""
    options = ("--no-deps", f"--no-binary={name}", f"--dest={folder}")
    done = _ask(Index.of(), python, "download", *options, f"{name}=={version}")
    if done.returncode:
        cause = "the index or the wheelhouse cannot supply the sdist of"
        last = scrub(done.stdout.strip().rpartition("\n")[2], folder)
        raise EnvFailure(Outcome.MACHINE_ERROR, f"{cause} {name} {version}: {last}")
    return next(folder.iterdir())


def _ask(index: Index, python: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [*_PIP, "--python", python, "--no-input", "--disable-pip-version-check", *arguments]
    command += [f"--find-links={each}" for each in index.lists["find-links"]]  # May hold spaces.
    return _run(command, index.pip_environment())


@functools.cache
def _machine_settings(variables: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """All that `pip install` would take from pip's files, and then from its variables."""
    given = [(name[4:].lower(), text) for name, text in variables if name.startswith("PIP_")]
    if ("config_file", os.devnull) not in given:  # With this, pip reads no file.
        done = _run([*_PIP, "config", "list"], {**dict(variables), "PIP_QUIET": "0"})
        if done.returncode:
            raise EnvFailure(Outcome.MACHINE_ERROR, f"pip cannot read its settings: {done.stdout}")
        for section in ("install", "global"):
            found = re.findall(rf"^{section}\.([\w-]+)=(['\"].*)$", done.stdout, re.MULTILINE)
            given[:0] = ((name, ast.literal_eval(text)) for name, text in found)
    named = ((name.replace("_", "-"), text.strip()) for name, text in given)
    return {_ALIASES.get(name, name): text for name, text in named if text}


def _run(command: Sequence[str], variables: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        preexec_fn=lifetime.die_with_parent,
    )
