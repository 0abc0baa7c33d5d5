"""Runs a library's tests on one toolchain release: with no GPU, and then on one."""

import contextlib
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelgate.case.options import SAMPLE
from kernelgate.envs.claims import claim
from kernelgate.envs.names import EnvName
from kernelgate.envs.pins.model import Pins
from kernelgate.envs.run import run_and_read
from kernelgate.envs.selection import select
from kernelgate.envs.session import only
from kernelgate.envs.settings import Settings
from kernelgate.envs.sides import ParseContext, Side, read_added, to_spec
from kernelgate.envs.spec import Spec
from kernelgate.gate.library_stages import cases_for_gpu
from kernelgate.machine.capacity import workers
from kernelgate.machine.hardware import NO_GPU
from kernelgate.records import ROOT, Record
from kernelgate.records.libraries import Library
from kernelgate.records.library_records import LibraryRecord
from kernelgate.records.model import SESSION, Sample
from kernelgate.records.outcomes import Require
from kernelgate.records.text import count
from kernelgate.toolchains import PLAIN

#: In the names of the full records. The last run has the cases that make up for others.
COMPILE, GPU, GPU_REST = "compile", "gpu", "gpu-rest"


def library_spec(library: Library, start: LibraryRecord, name: EnvName, cache: Path) -> Spec:
    """The env of the release, with the library and what its tests need."""
    texts = [f"{library.name}=={start.version}", *library.requirements]
    added = read_added(texts, ParseContext.here(cache))
    # Else the library's own range, or torch's pin, would keep the release from being installed.
    if not start.is_declared or name.toolchain.comes_with_torch:
        extras = tuple(each for each in name.factors if each != PLAIN)
        added += Pins(overrides=(replace(name.dependency, extras=extras),))
    return to_spec(Side(str(name), name), name.toolchain, added, texts)


def selecting_args(library: Library) -> list[str]:
    """The options of pytest that the library's file asks for. They go into the tests' digest."""
    left_out = (f"--{'deselect' if '::' in each else 'ignore'}={each}" for each in library.left_out)
    return [*library.pytest_args, *sorted(left_out)]


@dataclass(frozen=True)
class Runs:
    spec: Spec
    settings: Settings
    #: The folder of the tests, and pytest's arguments in it.
    folder: Path
    args: Sequence[str]
    sample: Sample | None
    workers: int | None
    #: The start of the records' names.
    stem: str

    def compile(self) -> Record:
        hidden = {NO_GPU: "1", "CUDA_VISIBLE_DEVICES": ""}
        return self._run(COMPILE, Require.COMPILE, hidden)

    def on_gpu(self, compiled: Record | None) -> list[Record]:
        """Run the cases that cover the kernels of `compiled`; all, if that run had no case."""
        if not (compiled and compiled.results.keys() - {ROOT, SESSION}):
            return [self._run(GPU, Require.RUN, {})]
        ran: list[Record] = []
        for word in (GPU, GPU_REST):
            if not any(each.broken for each in ran) and (cases := cases_for_gpu(compiled, ran)):
                self.spec.log(f"running {count(len(cases), 'case')} on the GPU")
                ran.append(self._run(word, Require.RUN, {}, cases))
        return ran

    def _run(
        self, word: str, require: Require, variables: dict[str, str], cases: Collection[str] = ()
    ) -> Record:
        toolchain, sample = self.spec.toolchain, self.sample
        # There is a worker for every core already. A shell's `-k` would narrow the run unseen.
        variables = {"OMP_NUM_THREADS": "1", "PYTEST_ADDOPTS": "", **variables}
        settings = replace(self.settings, require=require, variables=variables)
        processes = self.workers or workers(toolchain.worker_memory)
        args = [
            *("--disable-plugin-autoload", "-p", "xdist.plugin", "--rootdir=."),
            # The run ends with its causes, which say all that these would.
            *("--tb=no", "-qrN", "--disable-warnings", "--override-ini=log_cli=false"),
            f"--override-ini=kernelgate_preload=torch {' '.join(toolchain.preload)}",
            f"--numprocesses={processes if processes > 1 else 0}",
            *([f"{SAMPLE}={sample.size},{sample.per},{sample.seed}"] if sample else []),
        ]
        path = claim(settings.record_path(f"{self.stem}.{word}"))
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(self.folder):
            args += [only(cases, scratch)] if cases else []
            selection = select([*args, *self.args], timed=False)
            record, result = run_and_read(self.spec, selection, settings, path)
        result.check_usage(record)
        return record
