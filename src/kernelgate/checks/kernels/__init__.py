"""Records each case's kernels, and the facts of their code."""
