"""Reads the waivers of `[[tool.kernelgate.waivers]]` from a project's pyproject.toml."""

import difflib
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any

from kernelgate.envs.pins.files import File
from kernelgate.errors import InputError
from kernelgate.gate.rules import TOPICS
from kernelgate.gate.waivers import OUTCOMES, Waiver
from kernelgate.records import schema

_WAIVABLE = sorted({*OUTCOMES, *TOPICS})


def find_waivers(folder: Path) -> Path | None:
    """The nearest pyproject.toml inside the checkout, if it mentions kernelgate."""
    for each in (folder, *folder.parents):
        if (path := each / "pyproject.toml").is_file():
            return path if "kernelgate" in File(path).text() else None
        if (each / ".git").exists():
            break
    return None


def read_waivers(path: Path) -> tuple[Waiver, ...]:
    tools = File(path).toml().get("tool", {})
    table = tools.get("kernelgate", {}) if isinstance(tools, dict) else {}
    where = "tool.kernelgate"
    try:
        _check_keys(table, ["waivers"])
        entries = table.get("waivers", [])
        if not isinstance(entries, list):
            raise ValueError("write each waiver under [[tool.kernelgate.waivers]]")
        waivers = []
        for number, entry in enumerate(entries, 1):
            where = f"waiver {number}"
            _check_keys(entry, [field.name for field in fields(Waiver)])
            waivers.append(schema.load(Waiver, entry | {"expires": _day(entry.get("expires"))}))
            if waivers[-1].outcome not in (None, *_WAIVABLE):
                raise ValueError(f"outcome must be one of {', '.join(_WAIVABLE)}")
    except ValueError as error:
        raise InputError(f"{path.name}, {where}: {error}") from None
    return tuple(waivers)


def _check_keys(table: Any, known: list[str]) -> None:
    if not isinstance(table, dict):
        raise ValueError("it must be a table")
    for key in sorted(table.keys() - set(known)):
        near = difflib.get_close_matches(key, known, n=1)
        advice = f"did you mean {near[0]!r}?" if near else f"known: {', '.join(known)}"
        raise ValueError(f"unknown key {key!r}; {advice}")


def _day(value: object) -> date | None:
    try:
        return None if value is None else date.fromisoformat(str(value)[:10])
    except ValueError:
        raise ValueError(f"expires = {value!r} is no date; write it like 2027-03-31") from None
