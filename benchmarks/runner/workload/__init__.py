"""32 TileLang kernels with 5 cases each, tested in the usual way and with all checks."""
