"""A conformance suite and compatibility tracker for GPU kernels.

PYTEST_DONT_REWRITE: a case's process imports this package before pytest starts.
"""

from pathlib import Path

#: The package's folder, which also holds `suites`, `fixtures` and `matrix`.
PACKAGE = Path(__file__).parent

__version__ = "0.1.0"
