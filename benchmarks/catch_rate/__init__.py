"""Runs every mutant against our checks and other projects' rules. See docs/measurements.md."""
