"""What each kernel fixes when it is compiled. Every other size is a run-time argument."""

from dataclasses import dataclass, fields

#: A key is a value, followed by a tail of positional channels.
VALUE, TAIL = 512, 64


@dataclass(frozen=True, kw_only=True)
class Form:
    #: Whether TileLang adds its own bounds guards. They would cover up a fault in the kernel's.
    guards: bool = False
    #: A precaution that this form leaves out, as the reviewed kernels did. See test_review.py.
    omits: str | None = None

    def __str__(self) -> str:
        own = [f"{f.name}{getattr(self, f.name)}" for f in fields(self) if not f.kw_only]
        omitted = [f"no_{self.omits}"] if self.omits else []
        guards = "guards_on" if self.guards else "guards_off"
        return ".".join([type(self).__name__.lower(), *own, *omitted, guards])


@dataclass(frozen=True)
class Indexer(Form):
    heads: int = 64
    channels: int = 128


@dataclass(frozen=True)
class Cleaner(Form):
    block: int = 4096
    threads: int = 512


@dataclass(frozen=True)
class TopK(Form):
    threads: int = 256


@dataclass(frozen=True)
class Forward(Form):
    heads: int = 128
    groups: int = 1


class Plain(Forward):
    """Every thread gathers and computes."""


class Pipelined(Forward):
    """One warpgroup gathers, and two compute."""
