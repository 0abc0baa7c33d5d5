"""A few small Triton kernels: the suite of the smallest adapter."""
