"""Flash attention in Triton, forward and backward."""
