"""The pytest plugin that isolates and records cases. docs/runner.md shows how its parts fit."""
