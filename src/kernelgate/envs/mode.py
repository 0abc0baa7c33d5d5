"""How a run may differ from a whole and ordinary one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgate.errors import InputError
from kernelgate.records.model import Shard, Tool, parse_shard, sanitizer_tool
from kernelgate.records.resume import read_interrupted


@dataclass(frozen=True)
class Mode:
    shard: Shard | None = None
    resume: bool = False
    sanitizer: Tool | None = None

    @classmethod
    def of(cls, shard: str | None, resume: bool, sanitize: bool, tool: str | None) -> "Mode":
        return cls(
            None if shard is None else parse_shard(shard), resume, sanitizer_tool(sanitize, tool)
        )

    def record(self, results: Path, name: str) -> Path:
        """No shard and no sanitized run replaces the record of another."""
        path = results / (f"{name}.{self.sanitizer}.jsonl" if self.sanitizer else f"{name}.jsonl")
        return self.shard.file(path) if self.shard else path

    def keeps(self, record: Path) -> bool:
        """Whether the record has results that must outlast a failure to start."""
        return self.resume and read_interrupted(record) is not None

    @property
    def pytest_args(self) -> list[str]:
        return [
            *([f"--kernelgate-shard={self.shard}"] if self.shard else []),
            *(["--kernelgate-resume"] if self.resume else []),
            *([f"--kernelgate-sanitize-tool={self.sanitizer}"] if self.sanitizer else []),
        ]


def refuse_in(pytest_args: Sequence[str], *, built_in: bool = False) -> None:
    """These decide which file is written and whether it is replaced, before pytest starts."""
    for option in (argument.partition("=")[0] for argument in pytest_args):
        if option in ("--kernelgate-shard", "--kernelgate-resume"):
            own = option.replace("kernelgate-", "")
            raise InputError(f"{option} is for plain pytest; use `kernelgate run {own}`")
        # Taken for pytest's, it would cost the record. A user's conftest may define its own.
        if option == "--resume" and built_in:
            raise InputError("--resume goes before the `--` of `kernelgate run`")
