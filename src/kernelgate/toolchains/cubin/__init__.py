"""Reads the facts of NVIDIA machine code, with none of CUDA's tools."""
