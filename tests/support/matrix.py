"""The report's matrix, without writing a report."""

from kernelgate.machine.suite_versions import built_in_suites
from kernelgate.report.data import ReportData
from kernelgate.report.matrix import matrix_of


def build_matrix(records, issues):
    return matrix_of(ReportData(records, issues, built_in_suites()))
