"""Probes of TileLang. README.md says what each family proves."""
