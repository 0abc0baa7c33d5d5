"""Which kernels are built, and which shapes run through them."""

from dataclasses import dataclass
from itertools import product

from kernelgate.testing import around

TILE = (32, 64)

#: Both sides of the tile's edge, and a walk over several whole tiles that ends in a tail.
ROWS, COLS = ((*around(size), 3 * size + 7) for size in TILE)


@dataclass(frozen=True)
class Shape:
    rows: int
    cols: int

    def __str__(self) -> str:
        return f"{self.rows}x{self.cols}"


@dataclass(frozen=True)
class Form:
    """All that is fixed when a kernel is compiled."""

    op: str
    dtype: str
    #: The axis that is reduced.
    axis: int
    #: "clear": each tile is reduced on its own. "accumulate": into the running result.
    mode: str
    #: Who keeps accesses inside the tensors: "auto" is TileLang, "manual" the kernel alone.
    guards: str
    #: None where the sizes are run-time arguments.
    static: Shape | None = None

    def __str__(self) -> str:
        sizes = "static" if self.static else "runtime"
        return f"{self.op}.{self.dtype}.axis{self.axis}.{self.mode}.{self.guards}.{sizes}"

    @property
    def shapes(self) -> list[Shape]:
        return [self.static] if self.static else [Shape(*sizes) for sizes in product(ROWS, COLS)]

    @property
    def result_dtype(self) -> str:
        """A comparison loses nothing, so only sums are widened."""
        return "float32" if self.op in ("sum", "softmax") else self.dtype


# The forms in which faults are planted.
MAX = Form("max", "float32", 1, "accumulate", "auto")
SUM = Form("sum", "float32", 1, "clear", "manual")
NARROW_SUM = Form("sum", "float16", 1, "accumulate", "auto")
SOFTMAX = Form("softmax", "float32", 1, "accumulate", "auto")

# Any two values of any two axes meet in some case; tests/test_reductions.py holds the table to it.
FORMS = (
    MAX,
    Form("max", "float16", 0, "clear", "auto"),
    Form("max", "bfloat16", 1, "clear", "auto"),
    Form("min", "float32", 0, "clear", "auto"),
    Form("min", "float16", 1, "accumulate", "auto"),
    Form("min", "bfloat16", 0, "accumulate", "manual"),
    Form("absmax", "float32", 1, "accumulate", "auto"),
    Form("absmax", "float16", 1, "clear", "manual"),
    Form("absmax", "bfloat16", 0, "accumulate", "auto"),
    SUM,
    NARROW_SUM,
    Form("sum", "bfloat16", 0, "accumulate", "manual"),
    SOFTMAX,
    Form("softmax", "float16", 0, "accumulate", "manual"),
    Form("softmax", "bfloat16", 1, "clear", "manual"),
    Form("max", "float16", 1, "accumulate", "auto", Shape(1, 65)),
    Form("max", "float32", 0, "clear", "manual", Shape(31, 64)),
    Form("min", "bfloat16", 1, "clear", "manual", Shape(32, 63)),
    Form("absmax", "float16", 0, "clear", "auto", Shape(33, 1)),
    Form("sum", "float32", 0, "accumulate", "auto", Shape(33, 64)),
    Form("sum", "bfloat16", 1, "clear", "auto", Shape(103, 199)),
    Form("softmax", "float32", 0, "clear", "auto", Shape(33, 63)),
    Form("softmax", "float16", 1, "accumulate", "manual", Shape(31, 65)),
)
