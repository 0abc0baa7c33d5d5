"""Matches the triggers of known issues against the constructs of a kernel's source.

A trigger is a line such as `atomic_* in:if return_prev=True`: the construct's name, and words that
it must have. docs/formats.md has the rules.
"""

import functools
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

#: The key of `Case.extra` for the sources of the kernels that a case built and did not run.
SOURCES = "sources"
#: The word of a construct with an operand whose type the source does not show.
ANY_TYPE = "type:*"

#: The constructs that are syntax. A computed name, such as `getattr(T, op)`, is none of them.
_SYNTAX = frozenset(
    {
        "import",
        "if",
        "static-if",
        "while",
        "for",
        "break",
        "and",
        "or",
        "not",
        "assign",
        "%",
        "//",
        "-",
        "~",
        "**",
    }
)
_WORDS = ("bare", "calls", "converts", "else", "rebinds", "updates")
_KEYS = "in|has|type|rank|size|side|loop|on|uses|over|changes|before|after|[0-9]"
_TERM = re.compile(rf"(!?)((?:{_KEYS}):|\w+=|)([^:=!|]+(?:\|[^:=!|]+)*)")


@dataclass(frozen=True)
class Construct:
    """A call, a loop, a branch, an operator or a store, at one place."""

    name: str
    words: frozenset[str]
    file: str
    line: int

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Source:
    """The constructs that some kernels may be made of, as a record holds them."""

    toolchain: str
    #: The digests of the kernels.
    kernels: tuple[str, ...]
    #: A digest of `files`. Empty if no source was found.
    key: str = ""
    #: By file, and by a construct's name and words, its lines. Many cases share a source, so only
    #: the first in each process has this.
    files: Mapping[str, Mapping[str, tuple[int, ...]]] | None = None

    @classmethod
    def of(cls, toolchain: str, kernels: Sequence[str], found: Iterable[Construct]) -> "Source":
        files: dict[str, dict[str, tuple[int, ...]]] = defaultdict(dict)
        for each in sorted(set(found), key=lambda c: (c.file, c.line, c.name, sorted(c.words))):
            text = " ".join([each.name, *sorted(each.words)])
            files[each.file][text] = (*files[each.file].get(text, ()), each.line)
        key = hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16] if files else ""
        return cls(toolchain, tuple(kernels), key, dict(files) or None)

    def constructs(self) -> Iterator[Construct]:
        for file, texts in (self.files or {}).items():
            for text, lines in texts.items():
                name, *words = text.split(" ")
                yield from (Construct(name, frozenset(words), file, line) for line in lines)


@dataclass(frozen=True)
class Trigger:
    names: tuple[str, ...]
    #: Of each group, the construct must have one word.
    needed: tuple[tuple[str, ...], ...]
    #: The construct must not be certain to have any of these.
    barred: tuple[str, ...]
    #: Of each group, the kernel's source must have one construct anywhere.
    nearby: tuple[tuple[str, ...], ...]

    def fits(self, construct: Construct) -> bool:
        return (
            _is_named(construct.name, self.names)
            and all(_has(construct.words, group) for group in self.needed)
            and construct.words.isdisjoint(self.barred)
        )


@functools.cache
def parse(text: str) -> Trigger:
    """Raises ValueError."""
    needed, barred, nearby = [], list[str](), []
    terms = [_TERM.fullmatch(word) for word in text.split()]
    if not (terms and terms[0]) or terms[0][1] or terms[0][2]:
        raise ValueError(f"the trigger {text!r} must start with the name of a construct")
    for term, word in zip(terms[1:], text.split()[1:], strict=True):
        if not term or not (term[2] or term[3] in _WORDS) or term[1] + term[2] == "!has:":
            raise ValueError(f"the trigger {text!r} has the unknown word {word!r}")
        choices = term[3].split("|")
        if term[1]:
            barred += [term[2] + each for each in choices]
        elif term[2] == "has:":
            nearby.append(tuple(choices))
        else:
            needed.append(tuple(term[2] + each for each in choices))
    return Trigger(tuple(terms[0][3].split("|")), tuple(needed), tuple(barred), tuple(nearby))


class Index:
    """The constructs of some sources, each of which is all that one kernel may be made of."""

    def __init__(self, sources: Iterable[Iterable[Construct]]) -> None:
        #: By name, each construct with the numbers of the sources that have it.
        self._named: dict[str, dict[Construct, set[int]]] = defaultdict(lambda: defaultdict(set))
        for number, source in enumerate(sources):
            for each in source:
                self._named[each.name][each].add(number)

    def hits(self, triggers: Iterable[str]) -> set[Construct]:
        """The constructs that meet any of the triggers."""
        found = set()
        for trigger in map(parse, triggers):
            nearby = [{n for _, at in self._called(names) for n in at} for names in trigger.nearby]
            for each, sources in self._called(trigger.names):
                if sources.intersection(*nearby) and trigger.fits(each):
                    found.add(each)
        return found

    def _called(self, choices: tuple[str, ...]) -> Iterator[tuple[Construct, set[int]]]:
        for name, constructs in self._named.items():
            yield from constructs.items() if _is_named(name, choices) else ()


def needs_unknown_type(triggers: Iterable[str], found: Iterable[Construct]) -> bool:
    """Whether the hits all depend on types that the source does not show."""
    shown = [replace(each, words=each.words - {ANY_TYPE}) for each in found]
    return not any(parse(trigger).fits(each) for trigger in triggers for each in shown)


def places(found: Iterable[Construct]) -> list[str]:
    """Each file and line once. Those whose name and types the source shows come first."""
    ordered = sorted(found, key=lambda c: ("*" in c.name, ANY_TYPE in c.words, c.file, c.line))
    return list(dict.fromkeys(each.place for each in ordered))


@functools.cache
def _is_named(name: str, choices: tuple[str, ...]) -> bool:
    if name in _SYNTAX:
        return name in choices
    syntax = _SYNTAX | {"store"} if "*" in name else _SYNTAX  # `store` is also a method.
    return any(_overlap(name, each) for each in choices if each not in syntax)


def _has(words: frozenset[str], choices: tuple[str, ...]) -> bool:
    return any(_overlap(word, each) for word in words for each in choices)


@functools.cache
def _overlap(one: str, other: str) -> bool:
    """Whether some text fits both, where `*` stands for any text in either."""
    if "*" in one and "*" in other:
        if "*" not in (one, other) and ("=" in one) != ("=" in other):
            return False
        starts = sorted((each.partition("*")[0] for each in (one, other)), key=len)
        ends = sorted((each.rpartition("*")[2] for each in (one, other)), key=len)
        return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])
    pattern, text = (one, other) if "*" in one else (other, one)
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), text))
