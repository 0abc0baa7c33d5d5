"""Inputs, references, error bounds, and the assertions that use them."""
