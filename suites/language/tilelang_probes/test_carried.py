"""Each trip of a pipelined loop uses the number that it loaded, under each pass option."""

from kernelgate.suites.language.tilelang_probes.carried import loaded_in_each_trip
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import packed, sweep
from kernelgate.testing import deadline, same_kernel

pytestmark = deadline("launch", 8)

NAMES = "role, holder, stages"
USES = [
    ("flag", "variable", 2),
    ("flag", "name", 2),
    ("index", "variable", 2),
    ("weight", "variable", 2),
]
# With no stages, nothing is moved between trips.
UNSTAGED = ("flag", "variable", 0)


@same_kernel("pack")
@packed(
    sweep(loaded_in_each_trip, NAMES, USES)
    + sweep(loaded_in_each_trip, NAMES, [*USES, UNSTAGED], passes="unspecialised")
    + sweep(loaded_in_each_trip, NAMES, USES[:2], passes="merged"),
    alone=["*-role=flag-holder=variable-stages=2"],  # It is not warp-specialised.
)
def test_trip_uses_its_own_number(gpu, probe, pack):
    check(gpu, probe, pack)
