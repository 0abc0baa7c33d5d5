"""Triton reductions and softmax over lengths that are no multiple of the tile."""
