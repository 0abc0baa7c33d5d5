"""A statement that TileLang accepts does what it does in Python."""

from kernelgate.fixtures.refusals import allowing
from kernelgate.suites.language.tilelang_probes import syntax
from kernelgate.suites.language.tilelang_probes.checking import check
from kernelgate.suites.language.tilelang_probes.probe import packed, probe, sweep
from kernelgate.testing import deadline, same_kernel

pytestmark = deadline("launch", 8)

NO_ELSE = {"... else` is not supported": "a loop takes no `else`"}


@same_kernel("pack")
@packed(
    [probe(each) for each in syntax.STATEMENTS]
    + sweep(syntax.short_loop, "trips", syntax.TRIPS, loop="serial")
    + sweep(syntax.short_loop, "trips", ["one_tile", "two_tiles"], loop="Pipelined")
    + sweep(syntax.left_early, "exit", ["break", "continue", "loop_break"], trips=1)
    + sweep(syntax.left_early, "exit", ["break", "continue"], trips=2),
    size=16,
)
def test_statement_is_kept_or_refused(gpu, probe, pack):
    with allowing(NO_ELSE):
        check(gpu, probe, pack)
