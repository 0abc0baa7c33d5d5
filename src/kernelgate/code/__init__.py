"""Facts of the code that a toolchain generates."""
