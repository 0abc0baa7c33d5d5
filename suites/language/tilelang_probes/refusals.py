"""The errors by which a version says that it lacks something. Any other one is a failure."""

REFUSALS = {
    "unexpected keyword argument 'batch'": "a reduction takes no `batch`",
    "unexpected keyword argument 'prefer_instruction'": "`T.copy` takes no `prefer_instruction`",
    "unexpected keyword argument 'nan_propagate'": "a reduction takes no `nan_propagate`",
    "has no attribute 'cummax'": "there is no `T.cummax`",
    "has no attribute 'async_copy'": "there is no `T.async_copy`",
    "language' has no attribute 'transpose'": "there is no `T.transpose`",
    "missing 1 required positional argument: 'srcLane'": "`T.shfl_sync` needs its mask first",
    "Invalid config option 'tl.disable_shared_memory_reuse'": "reuse cannot be turned off",
    "Buffer slicing with step is not supported": "a slice takes no step",
    "XOR-butterfly AllReduce requires": "the threads of a reduction must be a power of two",
    "exceeds total output elements": "a batch must fit a thread's share of the reducer",
    "Multiple writes to overlapping buffer regions": "only one stage may write a buffer",
    "must be divisible by 16 for the current CUDA MMA": "K must be a multiple of 16",
    "No valid warp partition for T.gemm": "the warps must cover the tile evenly",
    "must be a multiple of micro_size_k": "K must be a multiple of 16",
    "The offset of the first dimension of": "an operand takes no slice of its rows",
}
