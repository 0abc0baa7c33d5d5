"""Runs cases in a child process, which is replaced after any failure."""
