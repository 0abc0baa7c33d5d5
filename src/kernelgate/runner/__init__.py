"""The pytest plugin that isolates and records cases. docs/development.md shows its processes."""
