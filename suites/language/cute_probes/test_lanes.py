"""Values that pass between threads by shuffles, votes and atomics."""

import torch

from kernelgate.suites.language.cute_probes.atomics import COMBINE, check_combined, check_tickets
from kernelgate.suites.language.cute_probes.lanes import OF_INTEGERS, SHUFFLES, check_exchanges
from kernelgate.suites.language.cute_probes.values import dtype_of
from kernelgate.testing import cases, deadline

pytestmark = deadline("launch", 8)

GROUPS = {
    "votes": ("ballot", "count", "any", "all"),
    "redux": tuple(name for name in OF_INTEGERS if name.startswith("redux")),
    "unsigned_redux": ("unsigned_max", "unsigned_min"),
    "up_by_default": ("up_by_default",),
}
ATOMICS = [
    ("int32", "global"),
    ("int32", "shared"),
    ("uint32", "global"),
    ("int64", "shared"),
    ("uint64", "global"),
    ("float32", "shared"),
    ("float32", "global"),
    ("float64", "global"),
]


@cases("dtype", ["int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"])
def test_shuffles(gpu, dtype):
    """Random bits, so that neither half of a wide value can be lost."""
    values = torch.randint(256, (4, 32 * dtype_of(dtype).itemsize), dtype=torch.uint8)
    check_exchanges(gpu, values.view(dtype_of(dtype)), tuple(SHUFFLES))


@cases("group", GROUPS)
def test_integer_exchanges(gpu, group):
    """Each lane is once the only negative one, and in the last warp none is."""
    values = torch.randint(1, 2**20, (33, 32)) | 0x1010
    check_exchanges(gpu, (values * (1 - 2 * torch.eye(33, 32).long())).int(), GROUPS[group])


@cases("dtype, space", ATOMICS)
def test_atomics_combine(gpu, dtype, space):
    check_combined(gpu, dtype, space, tuple(COMBINE) if "int" in dtype else ("add",))


@cases("op", ["add", "exch", "cas"])
def test_atomic_happens_once(gpu, op):
    check_tickets(gpu, op, blocks=3)
