"""Builds an env from pins, and runs pytest in it."""
