"""Seeded choices, and the values that programs are filled with."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

from kernelgate.fuzz.dtypes import FORMATS, UNSIGNED, bits, limits
from kernelgate.fuzz.program import Number

T = TypeVar("T")


class Draws:
    """Uses `random()` alone, the one method whose results Python keeps from version to version."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed).random

    def below(self, limit: int) -> int:
        return int(self._random() * limit)

    def chance(self, share: float) -> bool:
        return self._random() < share

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random())

    def divisor(self, whole: int) -> int:
        """Mostly a proper one, where there is any."""
        return self.pick([n for n in range(2, whole) if whole % n == 0] * 4 + [1, whole])

    def pool(self, dtype: str) -> tuple[Number, ...]:
        """The values of a buffer: mostly a run of small ones, which most operators accept."""
        if self.chance(0.25):
            return tuple(self.edge(dtype) for _ in range(7))
        if dtype in FORMATS and self.chance(0.3):
            return tuple((self.below(41) - 20) / 4 for _ in range(9))
        span = self.pick((3, 3, 7, 17, 61) if bits(dtype) <= 16 else (7, 17, 61, 2001))
        least = self.pick((0, 1) if dtype in UNSIGNED else (-span // 2 + 1,) * 3 + (0, -span))
        return tuple(range(least, least + span))

    def literal(self, dtype: str) -> Number:
        if self.chance(0.2):
            # Not every language can spell the least integer, or one beyond int64.
            edge = self.edge(dtype)
            return edge if dtype in FORMATS else max(min(edge, 2**63 - 1), 1 - 2**63)
        size = self.pick((0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 31))
        size *= -1 if dtype not in UNSIGNED and self.chance(0.3) else 1
        return size / self.pick((1, 1, 2, 4)) if dtype in FORMATS else size

    def edge(self, dtype: str) -> Number:
        """A value at a limit of the type or of a narrower one, or one that uses all its bits."""
        if dtype in FORMATS:
            precision = FORMATS[dtype][0]
            width = self.pick((1, min(precision, 9), min(precision, 12), precision))
            significand = (self.below(2**width) | 1 | 1 << width - 1) / (1 << width - 1)
            scale = 2.0 ** self.pick((-9, -2, 0, 1, 3, 6, 8, 12, 30 if dtype != "float16" else 15))
            return significand * scale * self.pick((1, -1))
        least, most = limits(dtype)
        power = 1 << self.pick(
            [n for n in (4, 7, 8, 12, 15, 16, 24, 31, 32, 40) if n < bits(dtype)]
        )
        near = self.pick((least, most, most // 2 + 1, power, -power, self.below(power), 0))
        return min(max(near + self.pick((-1, 0, 0, 1)), least), most)
