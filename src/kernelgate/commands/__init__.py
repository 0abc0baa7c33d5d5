"""Implements the commands of cli.py, in one module or package each."""
