"""The compatibility report: a pure function of records and known issues."""

from kernelgate.report.render import write_report

__all__ = ["write_report"]
