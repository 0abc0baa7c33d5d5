"""Checks of the install. A case that uses one gets the target `install`, and needs no kernel."""
