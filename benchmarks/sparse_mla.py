"""Times the sparse MLA suite's two forward kernels at the production size, on a Hopper GPU.

Run it with the Python of a tilelang env. It exits with 1 if a result is wrong, or if the pipelined
kernel misses a goal: a slow kernel would not exercise the races that break.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import tilelang
import torch
from timing import milliseconds

from kernelgate.fixtures.chunks import chunks
from kernelgate.fixtures.sparse_attention import SparseAttention, sparse_attention
from kernelgate.fixtures.sparse_inputs import Selection
from kernelgate.machine.hardware import find_device
from kernelgate.suites.sparse_mla.building import compile_form
from kernelgate.suites.sparse_mla.forms import TAIL, VALUE, Forward, Pipelined, Plain
from kernelgate.testing import Target, assert_close

QUERIES, KEYS, HEADS, TOPK = 4096, 8192, 128, 2048
FORMS = (Plain(HEADS), Pipelined(HEADS))
GOAL_TERAFLOPS, GOAL_RATIO = 500, 1.3
#: One query in this many is held to the reference here. The suite checks them all.
CHECKED = 257


def fill_cache(form: Forward, target: Target) -> None:
    compile_form(form, target)


def operations(given: SparseAttention) -> int:
    """Count a multiply and an add a channel of both products, and none for padding or softmax."""
    return 2 * int(given.valid().sum()) * HEADS * (VALUE + TAIL + VALUE)


def check(given: SparseAttention, out: torch.Tensor, lse: torch.Tensor) -> None:
    for query in chunks(QUERIES, 1)[::CHECKED]:
        want_out, want_lse = sparse_attention(given.rows(query))
        assert_close(out[:, query], want_out, f"out of query {query.start}")
        assert_close(lse[:, query], want_lse, f"lse of query {query.start}")


def measure(form: Forward, target: Target, given: SparseAttention) -> float:
    """Return TFLOP/s. The outputs start as NaN, and are checked after the last launch."""
    out = torch.full_like(given.q[..., :VALUE], torch.nan)
    lse = torch.full_like(given.q[..., 0], torch.nan, dtype=torch.float32)
    tensors = (given.q, given.kv, given.indices, out, lse)
    time = milliseconds(partial(compile_form(form, target), *tensors, given.q_start, 1))
    check(given, out, lse)
    speed = operations(given) / time / 1e9
    print(f"{speed:4.0f} TFLOP/s  {time:6.2f} ms  {form}")
    return speed


def main() -> int:
    if not (device := find_device()) or device.arch != "sm_90a":
        sys.exit("this benchmark needs a Hopper GPU")
    target = Target(device.arch, runs=True)
    with ProcessPoolExecutor(len(FORMS), mp_context=get_context("spawn")) as pool:
        list(pool.map(partial(fill_cache, target=target), FORMS))

    torch.manual_seed(0)
    with torch.device("cuda"):
        given = Selection(QUERIES, KEYS, TOPK, holes="none").draw(HEADS, 1)
    print(f"{device.model}, tilelang {tilelang.__version__}, torch {torch.__version__}")
    print(f"S{QUERIES} Skv{KEYS} H{HEADS} top-k {TOPK}, bf16")
    print(f"{given.valid().double().mean():.0%} of the indices are valid, in random order")
    try:
        plain, pipelined = (measure(form, target, given) for form in FORMS)
    except AssertionError as error:
        sys.exit(f"wrong result: {error}")
    print(f"pipelined: {pipelined / plain:.2f} times the plain kernel")
    print(f"the goals are {GOAL_TERAFLOPS} TFLOP/s and {GOAL_RATIO} times")
    return 0 if pipelined >= max(GOAL_TERAFLOPS, GOAL_RATIO * plain) else 1


if __name__ == "__main__":
    sys.exit(main())
