"""An expression keeps its value when its constants are folded and its instructions fused."""

import torch

from kernelgate.suites.language.cute_probes.expressions import COLS, EXPRESSIONS, THREADS, build
from kernelgate.testing import assert_exact, cases

#: Both signs occur in every column, and no sum of a row leaves 16 bits.
ROWS = [[(row * 37 + col * col * 11) % 61 - 30 for col in range(COLS)] for row in range(THREADS)]


@cases("name", EXPRESSIONS)
def test_expression(gpu, name):
    expression = EXPRESSIONS[name]
    kernel = gpu.build(build, name)
    out = gpu.output(THREADS, dtype=getattr(torch, expression.result))
    gpu.launch(kernel, gpu.input(torch.tensor(ROWS, dtype=getattr(torch, expression.source))), out)
    assert_exact(out, torch.tensor(list(map(expression.reference, ROWS)), dtype=out.dtype), "out")
