"""Guarded and poisoned memory for the `gpu` fixture."""
