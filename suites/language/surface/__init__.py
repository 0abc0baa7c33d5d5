"""What each toolchain offers, and whether it is installed soundly."""
