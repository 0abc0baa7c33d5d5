"""Loaded in every child, so it imports the rest only for a sanitized run."""

import pytest

from kernelgate.case import options


def pytest_configure(config: pytest.Config) -> None:
    if tool := options.sanitizer(config.option):
        from kernelgate.checks.sanitizer.watcher import SanitizerPlugin

        config.pluginmanager.register(SanitizerPlugin(config, tool))
