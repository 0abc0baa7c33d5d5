"""Threads that share memory, with the barriers left to the compiler or written by hand."""

from typing import Any

import tilelang.language as T
import torch
from torch import Tensor

from kernelgate.suites.language.tilelang_probes.probe import Program

THREADS, TRIPS = 128, 3
#: Far longer than the rest of a probe takes, so that a missing barrier loses its race every time.
PAUSE_NS = 200_000
#: The threads that take part under each guard.
SPANS = {"lower": (0, 64), "upper": (64, 128), "else": (32, 96), "partial_warp": (0, 48)}


@T.macro
def pause(late: Any) -> None:
    nanoseconds = PAUSE_NS if late is True else T.if_then_else(late, PAUSE_NS, 0)
    T.call_extern("handle", "__nanosleep", nanoseconds)


def exchange(guard: str, loop: str) -> Program:
    """Each thread writes a slot and reads its mirror's. The first warp writes late."""
    low, high = SPANS.get(guard, (0, THREADS))
    trips = 1 if loop == "none" else TRIPS

    @T.macro
    def swap(x: Any, y: Any, slots: Any, me: Any, k: Any) -> None:
        pause(me < low + 32)
        slots[me] = x[k, me]
        pause(me < low + 32)
        y[k, me] = slots[low + high - 1 - me]

    @T.macro
    def swaps(x: Any, y: Any, slots: Any, me: Any, count: Any) -> None:
        if loop == "for":
            for k in T.serial(count):
                swap(x, y, slots, me, k)
        elif loop == "while":
            done = T.alloc_var("int32", init=0)
            while done < count:
                swap(x, y, slots, me, done)
                done += 1
        else:
            swap(x, y, slots, me, 0)

    @T.prim_func
    def main(
        x: T.Tensor((trips, THREADS), "int32"),
        y: T.Tensor((trips, THREADS), "int32"),
        flag: T.Tensor((1,), "int32"),
        count: T.int32,
    ) -> None:
        with T.Kernel(1, threads=THREADS):
            slots = T.alloc_shared((THREADS,), "int32")
            me = T.get_thread_binding()
            slots[me] = 0
            T.sync_threads()
            if guard == "none":
                swaps(x, y, slots, me, count)
            elif guard == "loaded":
                if flag[0] != 0:
                    swaps(x, y, slots, me, count)
            elif guard == "else":
                if me < low or me >= high:
                    y[0, me] += 1
                else:
                    swaps(x, y, slots, me, count)
            elif me >= low and me < high:
                swaps(x, y, slots, me, count)

    def reference(x: Tensor, y: Tensor, flag: Tensor) -> dict[str, Tensor]:
        y[0] += guard == "else"
        y[:, low:high] = x[:, low:high].flip(1)
        return {"y": y}

    return Program(main, reference, lambda: {"count": trips})


def late_reader(loop: str) -> Program:
    """The first warp is still reading one trip's row when the others could write the next.

    A barrier goes right before the first read, so only a second read can be made late.
    """

    @T.macro
    def trip(x: Any, y: Any, row: Any, me: Any, k: Any) -> None:
        row[me] = x[k, me]
        y[k, 0, me] = row[THREADS - 1 - me]
        pause(me < 32)
        y[k, 1, me] = row[(me + THREADS // 2) % THREADS]

    @T.prim_func
    def main(
        x: T.Tensor((TRIPS, THREADS), "int32"),
        y: T.Tensor((TRIPS, 2, THREADS), "int32"),
        count: T.int32,
    ) -> None:
        with T.Kernel(1, threads=THREADS):
            row = T.alloc_shared((THREADS,), "int32")
            me = T.get_thread_binding()
            if loop == "while":
                done = T.alloc_var("int32", init=0)
                while done < count:
                    trip(x, y, row, me, done)
                    done += 1
            else:
                for k in T.serial(count):
                    trip(x, y, row, me, k)

    return Program(
        main,
        lambda x: {"y": torch.stack([x.flip(1), x.roll(THREADS // 2, 1)], 1)},
        lambda: {"count": TRIPS},
    )


def late_writer(then: str) -> Program:
    """A late warp stages its part of a row, and `then` another operation takes over the row."""

    @T.prim_func
    def main(x: T.Tensor((THREADS,), "int32"), y: T.Tensor((THREADS,), "int32")) -> None:
        with T.Kernel(1, threads=THREADS):
            row = T.alloc_shared((THREADS,), "int32")
            me = T.get_thread_binding()
            row[me] = 0
            T.sync_threads()
            pause(me >= THREADS - 32)
            T.copy(x, row)
            if then == "fill":
                T.fill(row[100:116], 9)
            elif then == "atomic":
                T.atomic_add(row[THREADS - 1 - me], 9)
            elif then == "scan":
                T.cumsum(row)
            if then == "view":
                y[me] = T.reshape(row, (4, 32))[3 - me // 32, me % 32]
            else:
                y[me] = row[THREADS - 1 - me]

    def reference(x: Tensor) -> dict[str, Tensor]:
        if then == "view":
            return {"y": x.view(4, 32).flip(0).flatten()}
        if then == "fill":
            x[100:116] = 9
        return {"y": {"atomic": x + 9, "scan": x.cumsum(0)}.get(then, x).flip(0)}

    return Program(main, reference)


def handoff(slots: int, split: str) -> Program:
    """One warpgroup feeds another through a ring of mbarriers, for 0 to 6 trips.

    The two are `split` by one `if` and its `else`, or by a `T.ws` block each.
    """
    most = 6

    @T.macro
    def produce(x: Any, ring: Any, full: Any, empty: Any, me: Any, trips: Any) -> None:
        for k in T.serial(trips):
            T.barrier_wait(empty[k % slots], (k // slots + 1) % 2)
            ring[k % slots, me] = x[k, me]
            T.barrier_arrive(full[k % slots])

    @T.macro
    def consume(y: Any, ring: Any, full: Any, empty: Any, me: Any, trips: Any) -> None:
        total = T.alloc_var("int32", init=0)
        for k in T.serial(trips):
            T.barrier_wait(full[k % slots], k // slots % 2)
            total += ring[k % slots, THREADS - 1 - me]
            T.barrier_arrive(empty[k % slots])
        y[trips, me] = total

    @T.prim_func
    def main(
        x: T.Tensor((most, THREADS), "int32"), y: T.Tensor((most + 1, THREADS), "int32")
    ) -> None:
        with T.Kernel(most + 1, threads=2 * THREADS) as trips:
            ring = T.alloc_shared((slots, THREADS), "int32")
            full = T.alloc_barrier([THREADS] * slots)
            empty = T.alloc_barrier([THREADS] * slots)
            me = T.get_thread_binding()
            if split == "ws":
                with T.ws(1):
                    produce(x, ring, full, empty, me - THREADS, trips)
                with T.ws(0):
                    consume(y, ring, full, empty, me, trips)
            elif me >= THREADS:
                produce(x, ring, full, empty, me - THREADS, trips)
            else:
                consume(y, ring, full, empty, me, trips)

    return Program(main, lambda x: {"y": torch.cat([0 * x[:1], x.flip(1).cumsum(0)])})
