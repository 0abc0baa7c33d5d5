"""The speed of the runner itself. docs/speed.md has the method and the figures."""
