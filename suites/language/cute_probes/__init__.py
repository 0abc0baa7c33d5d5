"""Tiny CuTe DSL kernels with exact answers."""
