"""The element types of generated programs, under torch's names."""

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
NUMBERS = INTEGERS + FLOATS
#: These types only occur in a cast from float32 and back, and as operands of a product.
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
BOOL, INDEX = "bool", "int32"

#: The bits of each float's significand, its least normal number and its greatest number.
FORMATS = {
    "float8_e4m3fn": (4, 2.0**-6, 448.0),
    "float8_e5m2": (3, 2.0**-14, 57344.0),
    "float16": (11, 2.0**-14, 65504.0),
    "bfloat16": (8, 2.0**-126, 255 * 2.0**120),
    "float32": (24, 2.0**-126, (2**24 - 1) * 2.0**104),
    "float64": (53, 2.0**-1022, (2**53 - 1) * 2.0**971),
}


def bits(dtype: str) -> int:
    return int(dtype.partition("_")[0].lstrip("abfilnotu"))


def limits(dtype: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    least = -(1 << bits(dtype) - 1) if dtype in SIGNED else 0
    return least, least + (1 << bits(dtype)) - 1
