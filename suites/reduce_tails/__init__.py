"""Reductions over tiles whose last rows and columns are only partly valid."""
