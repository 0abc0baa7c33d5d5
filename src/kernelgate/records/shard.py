"""One of the parts that a run is split into."""

import re
from dataclasses import dataclass
from pathlib import Path

from kernelgate.errors import InputError

MAX_SHARDS = 1000


@dataclass(frozen=True)
class Shard:
    #: From 1.
    index: int
    count: int

    def __post_init__(self) -> None:
        if not 1 <= self.index <= self.count <= MAX_SHARDS:
            raise ValueError(f"there is no shard {self}")

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @property
    def suffix(self) -> str:
        return f".shard-{self.index}-of-{self.count}"

    def file(self, record: Path) -> Path:
        """`run.jsonl` becomes `run.shard-1-of-4.jsonl`, unless it is named so already."""
        name = f"{record.stem.removesuffix(self.suffix)}{self.suffix}{record.suffix}"
        return record.parent / name


def parse_shard(text: str) -> Shard:
    numbers = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not (numbers and 1 <= int(numbers[1]) <= int(numbers[2]) <= MAX_SHARDS):
        raise InputError(f"a shard is I/N with 1 <= I <= N <= {MAX_SHARDS}, not {text!r:.40}")
    return Shard(int(numbers[1]), int(numbers[2]))
