"""Runs cases under compute-sanitizer."""
