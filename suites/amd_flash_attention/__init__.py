"""Flash attention in TileLang, in the shape that AMD GPUs run it."""
