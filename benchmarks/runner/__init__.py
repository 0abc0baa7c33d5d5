"""The speed of the runner itself. docs/measurements.md has the method and the figures."""
