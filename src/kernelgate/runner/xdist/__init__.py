"""Spreads the cases over xdist's workers."""
