"""For each known issue of Triton that the generator can reach, the programs that may meet it."""

from kernelgate.fuzz.language import Trigger
from kernelgate.fuzz.program import LOOPS, Node, Program
from kernelgate.suites.generated.triggers import has


def _never_loads(loop: Node) -> bool:
    """A `while` that loads, and whose limit may fold to zero."""
    limit = loop.args[0]
    folds = limit.find("truncdiv", "mod") or not limit.find("var", "param", "block", "counter")
    least = limit.args[1].value if limit.op == "add" else limit.value
    return bool(folds and not least and loop.find("load", "copy", "dot", "store", "atomic"))


def _product_after_a_skipped_one(program: Program) -> bool:
    guarded = any(node.find("dot") for node in program.body.find("if", *LOOPS))
    warpgroup = program.rows >= 64 and program.threads >= 128
    return warpgroup and guarded and len(program.body.find("dot")) > 1


_TRITON: dict[str, Trigger] = {
    "load-in-dead-while": has("while", where=_never_loads),
    "product-after-skipped-loop": _product_after_a_skipped_one,
}
TRITON = {f"triton-{name}": trigger for name, trigger in _TRITON.items()}
