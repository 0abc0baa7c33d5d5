"""The released FlashAttention-4."""
