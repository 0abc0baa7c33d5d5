"""The errors by which a version says that it lacks something. Any other one is a failure."""

NO_DIVMOD_OPTION = {"'--divmod-semantics=python'": "there is no option for Python's `%`"}
# The verifier says so, under the heading of an internal error.
NO_NARROW_WIDTH = {"must be 32-bits aligned": "FP8 converts only in multiples of four"}
NO_SUCH_PROGRAM = {
    "expected Int32 for start, got Int64": "a loop's bounds have 32 bits",
    "`items` is structured different": "a carried dictionary keeps the order of its keys",
    "`items` has a different structure": "a carried dictionary keeps the order of its keys",
}
