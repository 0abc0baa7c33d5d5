"""Small Triton kernels with exact answers, swept over the language."""
