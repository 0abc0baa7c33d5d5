"""Digests the host code of a compiled function: a module of MLIR's LLVM dialect, as text.

That code works out the grid, the block, the cluster, the shared memory, the arguments and the TMA
descriptors. Names, the numbers of values, unused values and messages do not count. The conditions
of the argument checks do, since a stricter one makes a launch fail.
"""

import re
from collections.abc import Mapping

from kernelgate.toolchains.cubin.digest import digest_of

_STRING = r'"[^"\n]*"'  # MLIR writes a quote inside a string as `\22`.
_SYMBOL = rf"@(?:{_STRING}|[\w$.]+)"
#: A function or a global, with the lines of its body.
_DEFINITION = re.compile(
    rf"^  llvm\.(?:func|mlir\.global) [^@\n]*({_SYMBOL}).*(?:\n(?:   |  [\^}}]).*)*", re.M
)
_WORD = re.compile(rf"{_SYMBOL}|{_STRING}|[%^]\w+")
#: An operation with no effect, which counts only where its value is used.
_PURE = re.compile(
    r"(%\w+) = (llvm\.(?:mlir\.(?:constant|addressof|zero|undef|poison)|getelementptr"
    r"|(?:insert|extract)(?:value|element)|add|sub|mul|and|or|xor|shl|[al]shr|icmp|select"
    r"|trunc|[sz]ext|bitcast|inttoptr|ptrtoint|addrspacecast)\b.*)"
)
_MESSAGE = re.compile(
    r"llvm\.call @(?:printf|__tvm_ffi__set_error\w*|\w*TVMFFI(?:Error)?SetRaised\w*)\("
)
_REMARK = re.compile(r"  // (?:\d+ preds|pred|no pred).*| weights\(\[[\d, ]*\]\)")
#: The room for a launch's attributes, which goes by the version of CUDA's headers.
_ATTRIBUTES = re.compile(r"array<(\d+)( x struct<\(i32, array<4 x i8>, array<64 x i8>\)>>)")
_IS_FULL = re.compile(
    r'( = llvm\.icmp "uge" %\w+), (%\w+)( : i32\n +llvm\.cond_br %\w+, (\^\w+), \^\w+$)', re.M
)
_BINARY = re.compile(r'"(?:P\\EDU\\BA|\\7FELF)[^"\n]*"')
#: New in 4.9. It only loads the kernels ahead of the first launch, which would load them anyway.
_PRELOAD = "@__tvm_ffi_module_init"


def digest(text: str, kernels: Mapping[str, str]) -> str:
    """`kernels` has the digest of each kernel's machine code, by its symbol."""
    module = _Module(text, kernels)
    users = module.users_of_kernels()
    if not any("Launch" in module.definitions[each] for each in users):
        return digest_of(text)  # Its layout is unknown.
    return digest_of([module.symbol(each) for each in users])


class _Module:
    def __init__(self, text: str, kernels: Mapping[str, str]) -> None:
        self._kernels = kernels
        found = _DEFINITION.finditer(_BINARY.sub("binary", text))
        self.definitions = {each[1]: each[0] for each in found}
        self._digests: dict[str, str] = {}
        self._variables = 0

    def users_of_kernels(self) -> list[str]:
        """The symbols that lead to a kernel or to the binary, in the module's order."""
        uses = {name: set(re.findall(_SYMBOL, text)) for name, text in self.definitions.items()}
        found = {name for name in uses if name.startswith("@kernels_")}
        while more := {name for name in uses.keys() - found if uses[name] & found}:
            found |= more
        functions = (name for name in uses if self.definitions[name].startswith("  llvm.func"))
        return [name for name in functions if name in found and name != _PRELOAD]

    def symbol(self, name: str) -> str:
        """Stands for a symbol: the digest of its definition, or its name if it is external."""
        if name not in self._digests:
            self._digests[name] = name  # For a function that calls itself.
            text = self.definitions.get(name, "")
            if text.startswith("  llvm.mlir.global"):
                # Two variables may be defined alike, and are still two.
                self._variables += (variable := " constant @" not in text)
                number = variable and self._variables
                self._digests[name] = digest_of(number, self._body(name, text))
            elif "\n" in text:
                self._digests[name] = digest_of(self._body(name, text))
        return self._digests[name]

    def _body(self, name: str, text: str) -> list[str]:
        text = _without_room(_REMARK.sub("", text.replace(name, "", 1)))
        for symbol, code in self._kernels.items():
            if f'"{symbol}\\00"' in text:
                text = text.replace(f'"{symbol}\\00"', f'"{code}"')
                text = text.replace(f"!llvm.array<{len(symbol) + 1} x i8>", "name")
        pure, effects = {}, []
        for line in map(str.strip, text.splitlines()):
            if found := _PURE.fullmatch(line):
                pure[found[1]] = found[2]
            elif not _MESSAGE.search(line):
                effects.append(line)
        values: dict[str, str] = {}
        numbers: dict[str, int] = {}

        def rename(word: re.Match[str]) -> str:
            old = word[0]
            if old[0] in '@"':
                return self.symbol(old) if old[0] == "@" else old
            if old not in pure:
                return f"{old[0]}{numbers.setdefault(old, len(numbers))}"
            for each in _operands_first(old, pure, values):
                values[each] = digest_of(_WORD.sub(rename, pure[each]))
            return values[old]

        return [_WORD.sub(rename, line) for line in effects]


def _operands_first(value: str, pure: Mapping[str, str], done: Mapping[str, str]) -> list[str]:
    """The pure values that `value` needs, then itself. A chain may be too long for recursion."""
    order: dict[str, None] = {}
    stack = [(value, False)]
    while stack:
        name, is_ready = stack.pop()
        if is_ready:
            order[name] = None
        elif name in pure and name not in done and name not in order:
            stack += [(name, True), *((each, False) for each in _WORD.findall(pure[name]))]
    return list(order)


def _without_room(text: str) -> str:
    """Leave out the room for attributes: from its array, and from the checks that it is full."""
    if not (array := _ATTRIBUTES.search(text)):
        return text
    limits = re.findall(rf"(%\w+) = llvm\.mlir\.constant\({array[1]} : i32\)", text)
    traps = re.findall(r"(\^\w+):\n(?:    .*\n)*?    llvm\.unreachable", text)
    text = _IS_FULL.sub(lambda m: m[1] + m[3] if m[2] in limits and m[4] in traps else m[0], text)
    return _ATTRIBUTES.sub(r"array<\2", text)
