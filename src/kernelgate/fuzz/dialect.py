"""The part of the grammar that one language can express."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

#: Names, each with the types or the forms that it may take. A repeated one is drawn more often.
Table = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Geometry:
    rows: int
    cols: int
    threads: int
    #: The kinds of statement that a program of this shape may have, with their forms.
    statements: Table
    per_thread: bool = False
    #: By its axes, where a variable may live, if there is a choice.
    spaces: Mapping[int, Sequence[str]] = field(default_factory=dict)
    #: How many statements lie between a program's declarations and its results.
    lengths: Sequence[int] = (3, 4, 5, 6)


@dataclass(frozen=True)
class Dialect:
    geometries: Sequence[Geometry]
    #: By operator, the types of its operands. `float8` stands for a cast to such a type and back.
    operators: Table
    reductions: Table
    atomics: Table
    #: Each program takes one of these.
    options: Sequence[tuple[str, ...]]
    #: The types of a product's operands.
    products: Sequence[str] = ()
    #: Words that may follow the form of a program's products.
    product_words: Sequence[str] = ("",)
    #: Whether an assignment, a store and an atomic convert their value by themselves.
    converts: bool = False
    #: How many steps a chain may have, after a first change of shape.
    steps: Sequence[int] = (1, 2, 2, 3)
    wraps: bool = False
    #: This many consecutive seeds have the same options, so that they can be compiled together.
    pack: int = 1
