"""Pinned environments: their names, how they are built, and what they turn out to hold."""
