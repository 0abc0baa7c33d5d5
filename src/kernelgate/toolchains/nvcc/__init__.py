"""Builds CUDA C++ into libraries, gets the toolkit for that, and caches the results."""
