"""Builds CUDA C++ into libraries: which toolkit does it, and the cache that keeps them."""
