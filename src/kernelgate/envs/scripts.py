"""Makes the machine's Python programs, such as `torchrun`, run under an env's Python.

Their own first line names the machine's Python, which would import the machine's toolchain.
"""

import re
import shlex
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from kernelgate.envs.base_python import BasePython

#: Valid as a shell script and as Python, since a `#!` line cannot hold a long path.
_START = """#!/bin/sh
'''exec' {python} "$0" "$@"
' '''
import sys
if __name__ == "__main__":
"""
_ENTRY_POINT = """\
    from importlib.metadata import EntryPoint
    sys.exit(EntryPoint("", {value!r}, "").load()())
"""
_SCRIPT = """\
    import runpy
    sys.path[0] = {folder!r}
    runpy.run_path({path!r}, run_name="__main__")
"""
_HIDDEN = """\
    print({message!r}, file=sys.stderr)
    sys.exit(127)
"""

_SHEBANG = re.compile(r"#!(?:/bin/sh\n'''exec')? ?[\"']?(/[^\n\"']*?/python[\d.]*)[\s\"']")
_IN_RECORD = re.compile(r"^(?:\.\./)+bin/[^/,]+", re.MULTILINE)


def write_scripts(folder: Path, python: Path, base: BasePython, mirrors: Path) -> None:
    """Fill `folder`, which goes on the PATH between the env's programs and the machine's."""
    shared = {info.name for info in mirrors.glob("*/*.dist-info")}
    own_folder = Path(base.python).parent
    bodies = {
        file.name: _run(file)
        for file in own_folder.iterdir()
        if (named := _interpreter(file)) and named.resolve() == Path(base.python).resolve()
        if named.parent.resolve() == own_folder.resolve()
    }
    for site in reversed(base.sites):  # The first site wins, as it does for an import.
        for info in Path(site).glob("*.dist-info"):
            # The env has kernelgate as a link, without its metadata.
            is_shared = info.name in shared or info.name.startswith("kernelgate-")
            bodies.update(_programs(info, is_shared))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    start = _START.format(python=shlex.quote(str(python)))
    for name, body in bodies.items():
        (script := folder / Path(name).name).write_text(start + body, "utf-8", "surrogateescape")
        script.chmod(0o755)


def _programs(info: Path, is_shared: bool) -> Iterator[tuple[str, str]]:
    """The package's programs. A hidden package's only print an error, to shadow the machine's."""
    package = metadata.Distribution.at(info)
    files = [info.parent / path for path in _IN_RECORD.findall(package.read_text("RECORD") or "")]
    entries = [e for e in package.entry_points if e.group in ("console_scripts", "gui_scripts")]
    if is_shared:
        yield from ((file.name, _run(file.resolve())) for file in files if _interpreter(file))
        yield from ((entry.name, _ENTRY_POINT.format(value=entry.value)) for entry in entries)
        return
    for name in (*(file.name for file in files), *(entry.name for entry in entries)):
        message = f"{name} is a part of this machine's {info.stem}, which is hidden from the env"
        yield name, _HIDDEN.format(message=message)


def _run(file: Path) -> str:
    return _SCRIPT.format(folder=str(file.resolve().parent), path=str(file))


def _interpreter(file: Path) -> Path | None:
    """The Python that a script names by its path."""
    try:
        if not file.is_file():
            return None
        with file.open(encoding="utf-8", errors="replace") as text:
            named = _SHEBANG.match(text.read(1024))
    except OSError:
        return None
    return Path(named[1]) if named else None
