"""Simulates a GPU, so that unchanged tests compile their kernels on a machine without one."""
