"""Digests how TileLang's tvm_ffi backend launches kernels, without names and error messages.

The conditions of the argument checks count, since a stricter one makes a launch fail.
"""

import re
import struct
from collections.abc import Mapping

from kernelgate.toolchains.cubin.digest import digest_of

#: The comments, the statements that put an error's message together, and the unused results.
_NO_EFFECT = re.compile(
    r"^ *(?://|TVMFFIErrorSetRaised\w*\(|(?:char |snprintf\()__tvm_assert_msg_buf).*\n"
    r"|^ *\(\(\w+\*?\)\w+\.\w+\);\n",
    re.M,
)
_DECLARED = re.compile(
    r"^ *(?:static |TL_ALIGN\(\d+\) )?(?!return |goto |else )\w+\** (\w+)(?: =|;|\[|\(void\*)", re.M
)
#: A string, a member of a structure, or a name.
_WORD = re.compile(r'"(?:[^"\\\n]|\\.)*"|(?:\.|->)\w+|\w+')
#: A serialised CUDA module has a table between its size and its cubin's size. For each kernel that
#: holds the arguments' types, and says which arguments are the grid, the block and so on.
_TABLE = re.compile(rb"\x04\0{7}cuda.{8}(.*?).{8}\x7fELF", re.S)


def digest(source: str, binary: bytes, kernels: Mapping[str, str]) -> str:
    """`kernels` has the digest of each kernel's machine code, by its symbol."""
    tables = [_without_names(table, kernels) for table in _TABLE.findall(binary)]
    source = _NO_EFFECT.sub("", source)
    declared = dict.fromkeys(_DECLARED.findall(source))
    names = {name: f"${number}" for number, name in enumerate(declared)}
    names |= {f'"{symbol}"': code for symbol, code in kernels.items()}
    source = _WORD.sub(lambda word: names.get(word[0], word[0]), source)
    return digest_of(source, *(tables or [binary]))


def _without_names(table: bytes, kernels: Mapping[str, str]) -> bytes:
    for symbol, code in kernels.items():
        table = table.replace(struct.pack("<Q", len(symbol)) + symbol.encode(), code.encode())
    return table
