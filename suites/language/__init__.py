"""Tiny kernels with exact answers, swept over the features of each compiler."""
