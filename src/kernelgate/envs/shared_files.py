"""Finds files that one side's tests leave where the other side's tests may read them.

The checkout, and a fixed path such as /tmp/NAME, cannot be made private to an env. A file there
is taken for an output if the next env writes it too. If not, that env may have used it as a cache.
"""

import contextlib
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from kernelgate.case import write_log
from kernelgate.envs import private, reuse
from kernelgate.envs.settings import Settings
from kernelgate.machine import digests, git

#: A doubt names this many files.
_SHOWN = 3

#: Logs, coverage, reports, profiles, and the files of editors and of Python.
_BYPRODUCTS = re.compile(
    r"(\.(log(\.\d+)?|out|err|xml|html|md|svg|png|pyc|lock|pid|prof|pstats|lcov|gcda|sw.)|~"
    r"|\.(nsys|ncu)-rep|/core(\.\d+)?|/\.?coverage[^/]*|/matrix(\.schema)?\.json)$"
    r"|/(__pycache__|htmlcov|logs?|wandb|allure-results|\.(git|idea|vscode|benchmarks|hypothesis))/"
)
#: The start of a record, a verdict or the output of a gate that runs beside this one.
_OURS = re.compile(
    rb'\A\{\s*"(type": "run|verdict)"|^(UPGRADE|HOLD|UNKNOWN): |session starts', re.M
)
#: A file with such a name may be read first and written back afterwards.
_CACHE_NAME = re.compile(r"cache|golden|tun(e|ing)", re.IGNORECASE)
#: The parts of a name that differ from one run to the next: times, counters and digests.
_VARYING = re.compile(r"[0-9a-f]{6,}|\d+|(?<=tmp)\w{8}")

#: A file's size and modification time.
Stamp = tuple[int, int]


class SharedFiles:
    """Watches the runs of one gate or bisection of the user's own tests."""

    def __init__(self, args: Sequence[str], settings: Settings) -> None:
        self._settings = settings
        roots = [*digests.python_path(Path.cwd(), os.environ), *reuse.project_roots(args)]
        self._roots = list(dict.fromkeys(roots))
        key = digests.of_values(Path.cwd(), list(args))
        # Suspects are saved for the next gate, in which no side would write the file again.
        self._saved = settings.cache / "shared-files" / f"{key}.json"
        #: The env that wrote each file, and the file's stamp at that time.
        self._written: dict[Path, tuple[str, Stamp]] = {}
        self._suspects: set[Path] = set()
        #: The patterns of the files that were seen to be written again.
        self._outputs: set[str] = set()
        self._edits: set[Path] = set()
        with contextlib.suppress(OSError, ValueError):
            for name, (env, stamp) in json.loads(self._saved.read_bytes()).items():
                if _stamp(Path(name)) == tuple(stamp):
                    self._written[Path(name)] = env, tuple(stamp)

    @contextlib.contextmanager
    def watching(self, env: str) -> Iterator[dict[str, str]]:
        """Surround one run of the tests in `env`. Yields the variables for that run."""
        left = [p for p, (by, stamp) in self._written.items() if by != env and _stamp(p) == stamp]
        before = self._scan()
        with tempfile.NamedTemporaryFile(prefix="kernelgate-writes-") as log:
            began = Path(log.name).stat().st_ctime_ns
            yield {write_log.VARIABLE: log.name}
            logged = self._logged(write_log.read(Path(log.name)), began)
        changed = {path for path, stamp in self._scan().items() if before.get(path) != stamp}
        stamps = {path: _stamp(path) for path in changed | logged if _may_be_read(path)}
        written = {path: stamp for path, stamp in stamps.items() if stamp}
        self._judge(left, written)
        self._written |= {path: (env, stamp) for path, stamp in written.items()}
        self._edits |= {path for path in written if path in before and path.suffix == ".py"}
        self._save()

    def _judge(self, left: Sequence[Path], written: Collection[Path]) -> None:
        """Decide which of the files that other envs have `left` this run may have read."""
        earlier = self._suspects.union(left)
        theirs, ours = Counter(map(_pattern, earlier)), Counter(map(_pattern, written))
        caches = {_pattern(p) for p in earlier if p in written and _CACHE_NAME.search(p.name)}
        self._outputs |= {each for each in theirs.keys() - caches if ours[each] >= theirs[each]}
        self._suspects = {path for path in earlier if _pattern(path) not in self._outputs}

    def doubts(self) -> list[str]:
        if not self._suspects:
            return []
        names = sorted(map(_shown, self._suspects))
        more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
        return [
            f"one side's tests wrote {', '.join(names[:_SHOWN])}{more}, which the other side's may "
            "have read; delete that and have the tests write to tmp_path, or allow it with --share"
        ]

    def _save(self) -> None:
        """Save the suspects, except sources that the user may have edited during the run."""
        tracked = self._suspects and git.run(Path.cwd(), "ls-files", "-z", ":/")
        edits = self._edits | {Path(name).resolve() for name in (tracked or "").split("\0")}
        kept = {str(path): self._written[path] for path in self._suspects - edits}
        if kept:
            self._saved.parent.mkdir(parents=True, exist_ok=True)
            self._saved.write_text(json.dumps(kept))

    def _ignored(self) -> set[Path]:
        allowed = (*self._settings.share, *private.downloads())
        return self._settings.own_paths | {path.expanduser().resolve() for path in allowed}

    def _scan(self) -> dict[Path, Stamp | None]:
        ignored = self._ignored()
        roots = (root for root in self._roots if ignored.isdisjoint([root, *root.parents]))
        return {file: _stamp(file) for root in roots for file in digests.walk(root, ignored)}

    def _logged(self, paths: Collection[Path], began: int) -> set[Path]:
        """The files that were written under these paths, apart from the envs' own."""
        links = self._settings.envs.glob("*/caches/tmp")
        ignored = {*self._ignored(), *(link.resolve() for link in links), Path("/proc")}
        real = (path.resolve() for path in paths)
        outside = (path for path in real if ignored.isdisjoint([path, *path.parents]))
        files = (file for path in outside for file in digests.walk(path, ignored))
        # Plain text outside the checkout is a marker or a log, and no kernel or result.
        files = (f for f in files if f.suffix not in ("", ".txt") or _CACHE_NAME.search(f.name))
        return {file for file in files if _stamp(file) and file.stat().st_ctime_ns >= began}


def _stamp(file: Path) -> Stamp | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _may_be_read(file: Path) -> bool:
    if _BYPRODUCTS.search(f"/{_shown(file)}") or not file.is_file():
        return False
    try:
        with file.open("rb") as stream:
            start = stream.read(4096)
    except OSError:
        return False
    return bool(start) and not _OURS.search(start)


def _pattern(file: Path) -> str:
    return _VARYING.sub("*", str(file))


def _shown(file: Path) -> str:
    for folder, name in ((Path.cwd(), ""), (Path.home(), "~")):
        if file.is_relative_to(folder):
            return str(name / file.relative_to(folder))
    return str(file)
