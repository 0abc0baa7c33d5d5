"""What an env is to be built from: an env name or pins, and what `--with` adds."""

from dataclasses import dataclass, field
from pathlib import Path

from kernelgate.envs.names import EnvName
from kernelgate.envs.pins.model import Pins
from kernelgate.toolchains import Toolchain


@dataclass(frozen=True)
class Spec:
    #: The env's name in its record. It holds no folder, host or token.
    label: str
    toolchain: Toolchain
    #: None where `pins` name the toolchain.
    name: EnvName | None = None
    pins: Pins = field(default_factory=Pins)
    #: What names it to `kernelgate run`, where the label alone does not.
    arguments: str | None = None
    notes: tuple[str, ...] = ()
    #: The folder of an env that is built already, and is used as it is.
    built: Path | None = None
    #: Factors beside those of `name`, or of the extras on the toolchain's pin.
    more_factors: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.label

    @property
    def factors(self) -> tuple[str, ...]:
        need = self.pins.find(self.toolchain.distribution)
        extras = filter(self.toolchain.accepts, need.extras if need else ())
        named = self.name.factors if self.name else ()
        return tuple(dict.fromkeys([*named, *extras, *self.more_factors]))
