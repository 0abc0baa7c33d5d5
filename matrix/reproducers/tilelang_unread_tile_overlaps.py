"""Writes a shared tile that nothing reads, beside one that is in use. It needs no GPU."""

import re

import tilelang
import tilelang.language as T


@T.prim_func
def main(x: T.Tensor((64,), "int32"), y: T.Tensor((64,), "int32")) -> None:
    with T.Kernel(1, threads=64):
        unread = T.alloc_shared((64,), "int32")
        used = T.alloc_shared((64,), "int32")
        for i in T.Parallel(64):
            unread[i] = x[63 - i]
        for i in T.Parallel(64):
            used[i] = i
        T.copy(used, y)


with tilelang.tvm.target.Target({"kind": "cuda", "arch": "sm_90a"}) as target:
    source = tilelang.lower(main, target=target).kernel_source
# The producers are threads 64 and up, so this is element 0 of the shared memory for the first.
start = r"buf_dyn_shmem\)\[\(\(\(int\)threadIdx.x\) - 64\)\] = x"
overlaps = re.search(start, source) and "buf_dyn_shmem)[((int)threadIdx.x)] =" in source
assert not overlaps, "got the producers' tile at the address of the consumers', want two addresses"
