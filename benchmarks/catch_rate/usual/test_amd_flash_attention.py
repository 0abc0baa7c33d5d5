from collections.abc import Callable
from dataclasses import dataclass

from kernelgate.suites.amd_flash_attention.launching import build, check
from kernelgate.suites.amd_flash_attention.test_mutants import KERNEL
from kernelgate.suites.amd_flash_attention.variants import Shape
from kernelgate.testing import mutants


@dataclass(frozen=True, kw_only=True)
class Usual(Shape):
    values: Callable

    def draw(self, variant):
        sizes = [(self.rows, self.heads), *[(self.keys, self.kv_heads)] * 2]
        return [self.values(self.batch, *s, variant.channels, dtype=variant.dtype) for s in sizes]


@mutants(causal_off_by_one="wrong", wrong_kv_head="wrong", missing_rescale="wrong")
def test_attention(gpu, draw, mutant):
    check(gpu, build(gpu, KERNEL, mutant), KERNEL, Usual(384, 384, values=draw))


@mutants(fp16_accumulation="wrong")
def test_long_sum(gpu, draw, mutant):
    shape = Usual(64, 16384, batch=1, heads=2, kv_heads=1, values=draw)
    check(gpu, build(gpu, KERNEL, mutant), KERNEL, shape)
