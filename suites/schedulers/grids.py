"""Which grids each scheduler is run on."""

from kernelgate.fixtures.tile_grids import DENSE, RAGGED, WAVES

GRIDS = {"single": DENSE, "varlen": RAGGED, "persistent": WAVES, "nonpersistent": DENSE}

#: The persistent mode ends by its index, so it has no flag to lose.
WITH_FLAG = ("single", "varlen", "nonpersistent")
