"""Looks at what is installed. A case that does so launches no kernel, and its record says so."""
