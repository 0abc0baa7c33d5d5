"""What lanes tell each other: shuffles, votes and integer reductions in one instruction."""

import functools
from collections.abc import Callable
from typing import Any

import cutlass.cute as cute
import torch
from cutlass import Uint32
from torch import Tensor

from kernelgate.suites.language.cute_probes.launching import (
    TYPES,
    Kernel,
    array,
    compile_kernel,
    thread,
)
from kernelgate.suites.language.cute_probes.values import name_of
from kernelgate.testing import Gpu, assert_exact

_LANE = torch.arange(32)
_arch = cute.arch


def _folded(combine: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: functools.reduce(combine, torch.split(x, 1, dim=1))


def _unsigned(extreme: Callable[..., Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: extreme(x.long() % 2**32, 1, keepdim=True)


#: Each is a function of a lane's value, and the same function of a row of values for each warp.
Exchange = tuple[Callable[[Any], Any], Callable[[Tensor], Tensor]]

SHUFFLES: dict[str, Exchange] = {
    "from_lane": (lambda v: _arch.shuffle_sync(v, 31 - _arch.lane_idx()), lambda x: x.flip(1)),
    "butterfly": (lambda v: _arch.shuffle_sync_bfly(v, 5), lambda x: x[:, _LANE ^ 5]),
    "down": (
        lambda v: _arch.shuffle_sync_down(v, 3),
        lambda x: x[:, torch.where(_LANE < 29, _LANE + 3, _LANE)],
    ),
    "up": (
        lambda v: _arch.shuffle_sync_up(v, 3, mask_and_clamp=0),
        lambda x: x[:, torch.where(_LANE < 3, _LANE, _LANE - 3)],
    ),
    "within_8": (
        lambda v: _arch.shuffle_sync(v, 2, mask_and_clamp=(24 << 8) | 31),
        lambda x: x[:, _LANE // 8 * 8 + 2],
    ),
}
OF_INTEGERS: dict[str, Exchange] = {
    "up_by_default": (lambda v: _arch.shuffle_sync_up(v, 3), SHUFFLES["up"][1]),
    "ballot": (
        lambda v: _arch.vote_ballot_sync(v < 0),
        lambda x: ((x < 0) << _LANE).sum(1, keepdim=True),
    ),
    "count": (
        lambda v: _arch.popc(_arch.vote_ballot_sync(v > 0)),
        lambda x: (x > 0).sum(1, keepdim=True),
    ),
    "any": (lambda v: _arch.vote_any_sync(v < 0), lambda x: (x < 0).any(1, keepdim=True)),
    "all": (lambda v: _arch.vote_all_sync(v > 0), lambda x: (x > 0).all(1, keepdim=True)),
    "redux_add": (lambda v: _arch.warp_redux_sync(v, "add"), _folded(torch.add)),
    "redux_and": (lambda v: _arch.warp_redux_sync(v, "and"), _folded(torch.bitwise_and)),
    "redux_or": (lambda v: _arch.warp_redux_sync(v, "or"), _folded(torch.bitwise_or)),
    "redux_xor": (lambda v: _arch.warp_redux_sync(v, "xor"), _folded(torch.bitwise_xor)),
    "redux_max": (lambda v: _arch.warp_redux_sync(v, "max"), _folded(torch.maximum)),
    "redux_min": (lambda v: _arch.warp_redux_sync(v, "min"), _folded(torch.minimum)),
    "unsigned_max": (lambda v: _arch.warp_redux_sync(Uint32(v), "max"), _unsigned(torch.amax)),
    "unsigned_min": (lambda v: _arch.warp_redux_sync(Uint32(v), "min"), _unsigned(torch.amin)),
}
_ALL = SHUFFLES | OF_INTEGERS


def check_exchanges(gpu: Gpu, values: Tensor, names: tuple[str, ...]) -> None:
    kernel = gpu.build(_build, name_of(values), names)
    out = gpu.output(*values.shape, len(names), dtype=values.dtype)
    gpu.launch(kernel, gpu.input(values), out, blocks=len(values))
    for column, name in enumerate(names):
        want = _ALL[name][1](values).to(values.dtype)
        assert_exact(out[..., column], want.expand(values.shape), name)


def _build(dtype: str, names: tuple[str, ...]) -> Kernel:
    return compile_kernel(_exchange, dtype, dtype, dtype=TYPES[dtype], names=names)


def _exchange(x: cute.Pointer, out: cute.Pointer, dtype: Any, names: tuple[str, ...]) -> None:
    value, results = array(x + thread(), 1)[0], array(out + thread() * len(names), len(names))
    for column, name in enumerate(names):
        results[column] = dtype(_ALL[name][0](value))
