"""CUTLASS C++ as PyTorch uses it: the rowwise-scaled FP8 GEMM and the 2:4 sparse GEMM."""
