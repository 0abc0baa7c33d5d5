"""Runs a form on given values and holds it to its reference, on a GPU or on the CPU."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from kernelgate.fixtures import reductions
from kernelgate.fixtures.chunks import assert_rows_close
from kernelgate.fixtures.production import on_the_gpu
from kernelgate.fixtures.tilelang_targets import shortcuts
from kernelgate.suites.reduce_tails.grid import TILE, Form, Shape
from kernelgate.suites.reduce_tails.reduction import reduction
from kernelgate.suites.reduce_tails.softmax import softmax
from kernelgate.testing import Gpu, assert_close, assert_exact, bounds, inputs


def build(gpu: Gpu, form: Form, others: Sequence[Form] = ()) -> None:
    """If the form has to be compiled, the `others` share its run of nvcc."""
    builds = [partial(_builder(each), each, gpu.target, None) for each in others]
    with shortcuts(gpu.target, builds):
        gpu.build(_builder(form), form, gpu.target, None)


def _builder(form: Form) -> Callable[..., Any]:
    return softmax if form.op == "softmax" else reduction


def check_tails(gpu: Gpu, form: Form, shape: Shape, mutant: str | None = None) -> None:
    check(gpu, form, _draw(form, shape), mutant)


def check_on_the_gpu(gpu: Gpu, form: Form, shape: Shape) -> None:
    """As `check_tails`, for a shape that is too large for the CPU."""
    build(gpu, form)
    if gpu.target.runs:
        with on_the_gpu():
            x = _draw(form, shape)
        check(gpu, form, x, None)


def _draw(form: Form, shape: Shape) -> Tensor:
    dtype = getattr(torch, form.dtype)
    if form.op != "softmax":
        return reductions.telling(form.op, shape.rows, shape.cols, dtype=dtype)
    # All negative, so that zero padding wins the max.
    scores = inputs.peaked(shape.rows, shape.cols)
    return (scores - scores.amax() - 1).to(dtype)


def check_spikes(gpu: Gpu, form: Form, mutant: str | None = None) -> None:
    """Two whole tiles and a tail of one, along either axis."""
    size = 2 * max(TILE) + 1
    check(gpu, form, reductions.spiked(form.op, size, getattr(torch, form.dtype)), mutant)


def check_rounding(gpu: Gpu, form: Form, mutant: str | None = None) -> None:
    """Terms of one sign, so that the sum outgrows a narrow accumulator."""
    x = inputs.negative(*(15 * size + 1 for size in TILE), dtype=getattr(torch, form.dtype))
    assert_close(_reduce(gpu, form, x, mutant), bounds.summed(x, form.axis), "sum")


def check(gpu: Gpu, form: Form, x: Tensor, mutant: str | None) -> None:
    if form.op == "softmax":
        _check_softmax(gpu, form, x, mutant)
    else:
        want = reductions.reduced(form.op, x, form.axis)
        assert_exact(_reduce(gpu, form, x, mutant), want, form.op, tile=(TILE[1 - form.axis],))


def _reduce(gpu: Gpu, form: Form, x: Tensor, mutant: str | None) -> Tensor:
    kernel = gpu.build(reduction, form, gpu.target, mutant)
    y = gpu.output(x.shape[1 - form.axis], dtype=getattr(torch, form.result_dtype))
    gpu.launch(kernel, gpu.input(x), y)
    return y


def _check_softmax(gpu: Gpu, form: Form, x: Tensor, mutant: str | None) -> None:
    kernel = gpu.build(softmax, form, gpu.target, mutant)
    y, maxima = gpu.output(*x.shape, dtype=x.dtype), gpu.output(x.shape[1 - form.axis])
    gpu.launch(kernel, gpu.input(x), y, maxima)
    assert_exact(maxima, reductions.reduced("max", x, form.axis), "maxima")
    want = reductions.softmax(x, form.axis, steps=math.ceil(x.shape[form.axis] / TILE[form.axis]))
    if x.is_cuda:
        assert_rows_close(y, bounds.rounded(want, x.dtype), "softmax")
    else:
        assert_close(y, bounds.rounded(want, x.dtype), "softmax", tile=TILE)
