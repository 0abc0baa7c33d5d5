"""`kernelgate library`: runs a library's tests on releases of its toolchain."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from kernelgate.commands.library.describe import describe
from kernelgate.commands.library.runs import COMPILE, Runs, library_spec, selecting_args
from kernelgate.envs import library_files, pip
from kernelgate.envs.base_python import likely_python
from kernelgate.envs.companions import pins_of
from kernelgate.envs.failure import EnvFailure
from kernelgate.envs.names import EnvName, parse_env_name
from kernelgate.envs.settings import Settings
from kernelgate.errors import InputError, MachineError
from kernelgate.gate import Verdict
from kernelgate.gate.libraries import Status, rows
from kernelgate.gate.library_stages import join
from kernelgate.machine import digests
from kernelgate.machine.hardware import Target, find_device
from kernelgate.records import Record, Run, read_record
from kernelgate.records.libraries import BUILT_IN, Library, read_libraries
from kernelgate.records.library_records import (
    SUFFIX,
    LibraryRecord,
    read_library_records,
    write_library_record,
)
from kernelgate.records.model import Sample
from kernelgate.records.outcomes import Require
from kernelgate.records.text import printable
from kernelgate.toolchains import TOOLCHAINS, Toolchain

_NARROWED = "pytest was given further arguments"
#: A record's reason for a test that `--leave-out` named.
BY_OPTION = "Left out of this run."


@dataclass(frozen=True)
class Request:
    #: `NAME` or `NAME==VERSION`.
    library: str
    #: Versions or env names. Without any, every release from the oldest that is declared.
    releases: Sequence[str]
    #: The folder of the libraries' files.
    folder: Path
    sample: Sample | None = None
    left_out: Sequence[str] = ()
    #: The results of the runs without a GPU, if those are done.
    after: Path | None = None
    #: Run every case on the GPU, and simulate none.
    one_stage: bool = False
    workers: int | None = None
    deadline: float | None = None
    pytest_args: Sequence[str] = ()


def run_library(request: Request, settings: Settings) -> Verdict:
    """Write a record for each release, print the results, and return the worst as a verdict."""
    library, version = _find(request)
    has_gpu, settings = _machine(request, settings)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            records = list(_run(request, library, version, settings, Path(scratch), has_gpu))
    except EnvFailure as failure:
        raise MachineError(str(failure)) from None
    (row,) = rows(records, {library.name: library})
    options = [f"--libraries={request.folder}"] * (request.folder != BUILT_IN)
    print("\n".join(map(printable, describe(row, [*options, f"--arch={settings.arch}"]))))
    print(f"records: {settings.results}")
    if not has_gpu and row.with_status(Status.COMPILES):
        print("to run the kernels, repeat this on a GPU with `--after` and that folder")
    if row.with_status(Status.FAILS):
        return Verdict.HOLD
    return Verdict.UNKNOWN if row.with_status(Status.UNJUDGED) else Verdict.UPGRADE


def toolchain_of(library: Library) -> Toolchain:
    if library.toolchain not in TOOLCHAINS:
        raise InputError(f"the toolchain of {library.name} must be one of {', '.join(TOOLCHAINS)}")
    return TOOLCHAINS[library.toolchain]


def _run(
    request: Request,
    library: Library,
    version: Version | None,
    settings: Settings,
    scratch: Path,
    has_gpu: bool,
) -> Iterator[LibraryRecord]:
    toolchain, python, cache = toolchain_of(library), likely_python(), settings.cache
    earlier = _first_stages(request.after, library, version, settings) if request.after else {}
    if earlier:
        version = Version(next(iter(earlier.values())).version)
    version = version or max(SpecifierSet().filter(pip.releases(python, library.name, pre=True)))
    declared = library_files.declared_range(library, version, toolchain.distribution, python, cache)
    offered = pip.releases(python, toolchain.distribution, pre=True)
    oldest = min(declared.filter(offered), default=None)
    usual = [each for each in offered if oldest and each >= oldest and not each.is_prerelease]
    texts = request.releases or list(earlier) or [f"{each}" for each in usual]
    if not (names := dict.fromkeys(_env_name(text, toolchain, offered) for text in texts)):
        raise InputError(f"no release on offer fits {toolchain.distribution}{declared}")

    folder, own = scratch / library.name, request.folder / "tests" / library.name
    library_files.copy_tests(library, version, folder, own, python, cache)
    (scratch / "pytest.ini").touch()  # Else pytest would look for settings in the folders above.
    options = selecting_args(library)
    tests = digests.of_values(
        digests.of_files(digests.walk(folder), folder), library.tests, options
    )
    # Path.exists raises for a long argument, such as that of -k.
    named = any(map(os.path.exists, (folder / a.partition("::")[0] for a in request.pytest_args)))
    args = [*options, *request.pytest_args, *([] if named else library.tests or ["."])]
    args += [f"--kernelgate-deadline={request.deadline}"] if request.deadline else []
    narrowed = (_NARROWED,) if request.pytest_args else ()

    for name in names:
        pins = pins_of(toolchain, name.version, name.factors)
        start = LibraryRecord(
            *(library.name, str(version), toolchain.name, str(name.version), str(name)),
            *(str(declared), tuple(map(str, usual)), tests[:16], (Run(str(name)),)),
            left_out=library.left_out,
            gaps=narrowed,
            notes=tuple(f"{pin} was pinned, since {name} needs it" for pin in pins),
        )
        stem = f"{library.name}-{version}.{name}"
        spec = library_spec(library, start, name, cache)
        runs = Runs(spec, settings, folder, args, request.sample, request.workers, stem)
        path = settings.results / f"{stem}{SUFFIX}"
        compiled: Record | None
        if request.after:
            start = _continued(start, earlier, request.after)
            compiled = _read_compiled(request.after, stem, start)
            runs = replace(runs, sample=start.sample)
        else:
            path.unlink(missing_ok=True)  # A run that ends early must not leave an earlier result.
            compiled = None if request.one_stage else runs.compile()
        record = join(start, compiled, runs.on_gpu(compiled) if has_gpu else ())
        write_library_record(record, path)
        yield record


def _find(request: Request) -> tuple[Library, Version | None]:
    name, pinned, version = request.library.partition("==")
    libraries = read_libraries(request.folder)
    if not (library := libraries.get(canonicalize_name(name))):
        known = ", ".join(libraries) or "none"
        raise InputError(f"{name!r:.60} has no file in {request.folder}; known: {known}")
    if not (library.tests or (request.folder / "tests" / library.name).is_dir()):
        raise InputError(f"{library.name} names no tests of its sdist, and has none of ours")
    left_out = dict.fromkeys(request.left_out, BY_OPTION) | dict(library.left_out)
    try:
        return replace(library, left_out=left_out), Version(version) if pinned else None
    except InvalidVersion:
        raise InputError(f"{version!r:.60} is not a version") from None


def _machine(request: Request, settings: Settings) -> tuple[bool, Settings]:
    """Whether cases run on a GPU, and the settings with their target and with absolute paths."""
    needs_gpu = request.after or request.one_stage or settings.require is Require.RUN
    if needs_gpu and settings.require is Require.COMPILE:
        raise InputError("--after and --one-stage need a GPU, and do not go with --require compile")
    if request.after and (request.one_stage or request.sample or request.pytest_args):
        raise InputError("--after takes its cases from the first stage, so give it no others")
    device = None if settings.require is Require.COMPILE else find_device()
    target = Target.choose(settings.arch, device.arch if device else None)
    if needs_gpu and not target.runs:
        raise MachineError(f"this run needs a GPU for {target.arch}, and none is visible")
    # The tests run in a folder of their own.
    folders = {name: getattr(settings, name).absolute() for name in ("results", "envs", "cache")}
    share = tuple(each.absolute() for each in settings.share)
    return target.runs, replace(settings, arch=target.arch, share=share, **folders)


def _env_name(text: str, toolchain: Toolchain, offered: Sequence[Version]) -> EnvName:
    """The env of exactly one release. A series, such as 4.7, means its newest."""
    name = parse_env_name(f"{toolchain.name}-{text}" if text[:1].isdigit() else text)
    if name.toolchain is not toolchain:
        raise InputError(f"{text} is no release of {toolchain.name}, the library's toolchain")
    if not (fitting := list(SpecifierSet(name.dependency.specifier).filter(offered))):
        raise InputError(f"{name} is not among the releases on offer, or was yanked")
    return replace(name, version=fitting[-1])


def _first_stages(
    folder: Path, library: Library, version: Version | None, settings: Settings
) -> dict[str, LibraryRecord]:
    """By env, the folder's records of that version of the library, or else of its newest."""
    found = [
        each
        for each in read_library_records(folder)
        if each.library == library.name and version in (None, Version(each.version))
        if each.runs[0].target == settings.arch and not each.runs[0].arch
    ]
    if not found:
        raise InputError(f"{folder} has no run of {library.name} with no GPU for {settings.arch}")
    newest = max(Version(each.version) for each in found)
    return {each.env: each for each in found if Version(each.version) == newest}


def _continued(
    start: LibraryRecord, earlier: dict[str, LibraryRecord], folder: Path
) -> LibraryRecord:
    """`start`, with what only the first stage knows. A wheelhouse offers fewer releases."""
    if not (first := earlier.get(start.env)):
        raise InputError(f"{folder} has no run of {start.library} on {start.env}")
    if _NARROWED in first.gaps:
        raise InputError(f"the run in {folder} was narrowed by pytest's arguments; make it again")
    if first.tests != start.tests:
        raise InputError(f"the tests, or those left out, have changed since the run in {folder}")
    return replace(start, offered=first.offered, runs=first.runs, sample=first.sample)


def _read_compiled(folder: Path, stem: str, start: LibraryRecord) -> Record:
    plain = folder / f"{stem}.{COMPILE}.jsonl"
    packed = plain.with_suffix(".jsonl.gz")
    record = read_record(packed if packed.exists() and not plain.exists() else plain)
    if record.run.started != start.runs[0].started:
        raise InputError(f"{plain} is of another run than {stem}{SUFFIX}")
    return record
