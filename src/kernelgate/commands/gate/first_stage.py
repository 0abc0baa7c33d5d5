"""The files that a gate without a GPU leaves for `--after`."""

import gzip
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

from kernelgate.envs.settings import FIRST_STAGE, GPU_CASES
from kernelgate.errors import InputError
from kernelgate.gate import Comparison, Policy
from kernelgate.gate.doubts import doubts
from kernelgate.records import Record, schema
from kernelgate.records.reader import MAX_BYTES


@dataclass(frozen=True)
class FirstStage:
    """Holds both records, since a side may have been shards from anywhere."""

    baseline: Record
    candidate: Record
    #: The doubts that the records alone do not show, such as a file that both sides used.
    doubts: tuple[str, ...]


def remove(folder: Path) -> None:
    """A gate that ends early must not leave an earlier gate's files."""
    for path in (folder / FIRST_STAGE, folder / GPU_CASES):
        if path.exists():
            path.unlink(missing_ok=True)


def write(folder: Path, comparison: Comparison, policy: Policy) -> None:
    old, new = comparison.baseline, comparison.candidate
    shown = set(doubts(old, new, comparison.require, policy.kernels))
    stage = FirstStage(old, new, tuple(each for each in comparison.doubts if each not in shown))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / GPU_CASES).write_text(comparison.gpu_cases.as_arguments(), encoding="utf-8")
    (folder / FIRST_STAGE).write_bytes(gzip.compress(json.dumps(schema.dump(stage)).encode(), 1))


def read(folder: Path) -> FirstStage:
    if not (path := folder / FIRST_STAGE).is_file():
        raise InputError(
            f"--after takes the --results folder of a gate without a GPU, and there is no {path}"
        )
    try:
        with gzip.open(path) as file:
            return schema.load(FirstStage, json.loads(file.read(2 * MAX_BYTES)))
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from None
