"""The compatibility report: a pure function of records and known issues."""

from kernelgate.report.matrix import Matrix, build_matrix
from kernelgate.report.render import write_report

__all__ = ["Matrix", "build_matrix", "write_report"]
