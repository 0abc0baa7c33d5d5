"""Top-k by radix selection. A block of threads takes a row.

Four histograms, a byte each, find the k-th largest value. Each thread then counts its values above
and at that one, and writes them to slots of its own, so ties fall the same way in every launch.
"""

from typing import Any

import tilelang.language as T

from kernelgate.suites.sparse_mla.forms import TopK

BUCKETS = 256


def _rank(value: Any) -> Any:
    """An unsigned integer that is ordered as the float is.

    With its guards on, TileLang miscompiles this for a load: tilelang-guarded-load-folds-to-zero.
    """
    bits, sign = T.reinterpret(value, "uint32"), T.uint32(1 << 31)
    return T.if_then_else(bits >= sign, ~bits, bits | sign)


def top_k(form: TopK, mutant: str | None = None) -> Any:
    queries, keys, topk = map(T.dynamic, ("queries", "keys", "topk"))
    threads = form.threads
    digits = 3 if mutant == "last_byte_ignored" else 4
    unread = 32 - 8 * digits

    @T.prim_func
    def select_top_k(
        Logits: T.Tensor((queries, keys), "float32"),
        Starts: T.Tensor((queries,), "int32"),
        Ends: T.Tensor((queries,), "int32"),
        Positions: T.Tensor((queries, topk), "int32"),
    ) -> None:
        with T.Kernel(queries, threads=threads) as query:
            histogram = T.alloc_shared((BUCKETS,), "int32")
            counts = T.alloc_shared((2, threads), "int32")
            start = T.alloc_var("int32")
            size = T.alloc_var("int32")
            filled = T.alloc_var("int32")
            # The leading bytes of the k-th value, and how many of those that share them are wanted.
            prefix = T.alloc_var("uint32")
            wanted = T.alloc_var("int32")
            rank = T.alloc_var("uint32")
            bucket = T.alloc_var("int32")
            above = T.alloc_var("int32")
            tied = T.alloc_var("int32")

            thread = T.get_thread_binding()
            start = T.min(T.max(Starts[query], 0), keys)
            size = T.max(T.min(T.max(Ends[query], 0), keys) - start, 0)
            filled = T.min(size, topk)
            prefix = T.uint32(0)
            wanted = filled

            for digit in T.serial(digits):
                if thread < BUCKETS:
                    histogram[thread] = 0
                T.sync_threads()
                for turn in T.serial(T.ceildiv(size - thread, threads)):
                    rank = _rank(Logits[query, start + turn * threads + thread])
                    rank = rank >> T.cast(24 - 8 * digit, "uint32")
                    if rank >> 8 == prefix:
                        T.atomic_add(histogram[T.cast(rank & 255, "int32")], 1)
                T.sync_threads()
                bucket = BUCKETS - 1
                while histogram[bucket] < wanted:
                    wanted -= histogram[bucket]
                    bucket -= 1
                prefix = prefix << 8 | T.cast(bucket, "uint32")
                T.sync_threads()

            above = 0
            tied = 0
            for turn in T.serial(T.ceildiv(size - thread, threads)):
                rank = _rank(Logits[query, start + turn * threads + thread]) >> unread
                above += T.cast(rank > prefix, "int32")
                tied += T.cast(rank == prefix, "int32")
            counts[0, thread] = above
            counts[1, thread] = tied
            T.sync_threads()

            # From here on they are this thread's next slots. The ties come last.
            above = 0
            tied = filled - wanted
            for other in T.serial(thread):
                above += counts[0, other]
                tied += counts[1, other]
            for turn in T.serial(T.ceildiv(size - thread, threads)):
                rank = _rank(Logits[query, start + turn * threads + thread]) >> unread
                if rank > prefix:
                    Positions[query, above] = start + turn * threads + thread
                    above += 1
                elif T.And(rank == prefix, tied < filled):
                    Positions[query, tied] = start + turn * threads + thread
                    tied += 1
            for turn in T.serial(T.ceildiv(topk - filled - thread, threads)):
                Positions[query, filled + turn * threads + thread] = -1

    return select_top_k
