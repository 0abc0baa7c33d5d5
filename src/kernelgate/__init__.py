"""A conformance suite and compatibility tracker for GPU kernels.

PYTEST_DONT_REWRITE: a case's process imports this package before pytest starts.
"""

__version__ = "0.1.0"
