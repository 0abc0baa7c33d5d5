"""What compute-sanitizer found."""

from dataclasses import dataclass
from enum import StrEnum


class Tool(StrEnum):
    MEMCHECK = "memcheck"
    RACECHECK = "racecheck"
    SYNCCHECK = "synccheck"
    INITCHECK = "initcheck"


@dataclass(frozen=True)
class Finding:
    tool: str
    #: In the tool's words, such as `Invalid __global__ read of size 4 bytes`.
    kind: str
    kernel: str = ""
    #: A file and a line where the kernel has line information, or else an offset in its code.
    place: str = ""
    count: int = 1


def chosen(sanitize: bool, tool: str | None) -> Tool | None:
    """Naming a tool is enough."""
    return Tool(tool or Tool.MEMCHECK) if sanitize or tool else None
