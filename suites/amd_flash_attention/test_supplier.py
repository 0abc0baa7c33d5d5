"""The autotuner makes its own inputs. One of the wrong dtype would be read as garbage."""

import pytest
import tilelang.language as T
import torch
from tilelang.engine.param import KernelParam
from tilelang.utils.tensor import TensorSupplyType, get_tensor_supply

from kernelgate.testing import cases, for_arch

pytestmark = for_arch("cpu")

DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"),
]


@pytest.fixture(autouse=True)
def on_the_host(monkeypatch):
    monkeypatch.setattr("tilelang.utils.device.get_current_device", lambda: "cpu")


@cases("dtype", DTYPES)
def test_supplied_input_has_the_declared_dtype(dtype):
    parameter = KernelParam.from_buffer(T.Tensor((3, 16), dtype))
    tensor = get_tensor_supply(TensorSupplyType.Auto)(parameter)
    assert (tensor.dtype, tensor.shape) == (getattr(torch, dtype), (3, 16))
