"""Loaded in every child, so it imports the rest only for a sanitized run."""

import pytest

from kernelgate.runner import options


def pytest_configure(config: pytest.Config) -> None:
    if tool := options.sanitizer(config.option):
        from kernelgate.sanitizer.charging import Charging

        config.pluginmanager.register(Charging(config, tool))
