"""The errors by which a version says that it lacks a way to reduce. Any other one is a failure."""

NO_SLICES = {
    # https://github.com/tile-ai/tilelang/issues/3022
    "'BufferRegion' object has no attribute 'shape'": "a reduction takes no slice",
    "requires full-buffer regions": "a vector reduction takes no slice",
}
NO_SIZE = {"unexpected keyword argument 'size'": "`T.reduce` takes no `size`"}
NO_CPU = dict.fromkeys(
    ["Invalid buffer scopes: local and local", "no reduce implementation is registered for"],
    "the CPU target has no reductions",
)
