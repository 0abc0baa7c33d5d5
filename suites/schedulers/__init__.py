"""Tile schedulers in CuTe DSL."""
