"""Sets the logits outside each query's range to -inf, in place. A block of threads takes a row."""

from typing import Any

import tilelang.language as T

from kernelgate.suites.sparse_mla.forms import Cleaner


def cleaner(form: Cleaner, mutant: str | None = None) -> Any:
    queries, keys = T.dynamic("queries"), T.dynamic("keys")
    block, threads = form.block, form.threads
    turns = block // threads if form.omits == "rounding_up" else -(-block // threads)
    kept_past_end = 1 if mutant == "range_one_long" else 0

    def exists(key: Any) -> Any:
        return T.bool(True) if form.omits == "key_write_check" else key < keys

    @T.prim_func
    def clean_logits(
        Logits: T.Tensor((queries, keys), "float32"),
        Starts: T.Tensor((queries,), "int32"),
        Ends: T.Tensor((queries,), "int32"),
    ) -> None:
        with T.Kernel(queries, threads=threads) as query:
            thread = T.get_thread_binding()
            for step in T.serial(T.ceildiv(keys, block)):
                for turn in T.serial(turns):
                    offset = turn * threads + thread
                    key = step * block + offset
                    outside = T.Or(key < Starts[query], key - kept_past_end >= Ends[query])
                    if T.And(T.And(offset < block, exists(key)), outside):
                        Logits[query, key] = -T.infinity("float32")

    return clean_logits
