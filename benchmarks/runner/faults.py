"""How long a worker takes to replace its child, in a run of the built-in TileLang suites.

This module is also the plugin that plants an illegal access in place of some cases' bodies.
"""

import itertools
import os
import statistics
import time
import types
from pathlib import Path

import pytest

from benchmarks.runner.running import python

_LOG = "FAULTS_LOG"
_CASES = 6


def measure(scratch: Path) -> str:
    from kernelgate import PACKAGE
    from kernelgate.envs.selection import Selection
    from kernelgate.toolchains import TOOLCHAINS

    args = Selection(["-n1"]).pytest_args(TOOLCHAINS["tilelang"], PACKAGE, scratch / "pytest")
    args += ["-p", __name__, f"--kernelgate={scratch}/faults.jsonl"]
    python(["-m", "pytest", *args], {_LOG: str(log := scratch / "faults")}, f"{_CASES} fault")
    times = [tuple(map(float, line.split())) for line in log.read_text().splitlines()]
    gaps = [ready - faulted for (_, faulted), (ready, _) in itertools.pairwise(times)]
    return (
        f"From a fault to the next case's first finished launch, {len(gaps)} times in a row: "
        f"median {statistics.median(gaps):.2f} s, longest {max(gaps):.2f} s."
    )


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Keep one case from each of a few modules."""
    marks = ("kernelgate_arch", "kernelgate_mutant", "kernelgate_timed")
    plain = [item for item in items if not any(map(item.get_closest_marker, marks))]
    firsts = {item.path: item for item in plain if "gpu" in item.fixturenames}
    items[:] = list(firsts.values())[:: max(1, len(firsts) // _CASES)][:_CASES]


def pytest_pyfunc_call() -> None:
    import torch

    torch.ones(1, device="cuda").item()
    ready = time.monotonic()
    valid = torch.empty(1, dtype=torch.uint8, device="cuda")
    far = {"shape": (2,), "typestr": "|u1", "strides": (1 << 44,), "version": 2}
    far["data"] = (valid.data_ptr(), False)
    try:
        torch.as_tensor(types.SimpleNamespace(__cuda_array_interface__=far), device="cuda").fill_(1)
        torch.cuda.synchronize()
    finally:
        with Path(os.environ[_LOG]).open("a") as log:
            print(ready, time.monotonic(), file=log)
