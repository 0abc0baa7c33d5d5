"""Finds the checks that are plugins: each `checks/NAME/plugin.py` and `checks/NAME_plugin.py`.

The process that runs cases registers each with pytest and with `case.hooks.PLUGINS`, so one module
can implement the hooks of both.
"""

import importlib
from pathlib import Path
from types import ModuleType


def import_plugins() -> list[ModuleType]:
    folder = Path(__file__).parent
    paths = sorted([*folder.glob("*/plugin.py"), *folder.glob("*_plugin.py")])
    names = (".".join(path.relative_to(folder).with_suffix("").parts) for path in paths)
    return [importlib.import_module(f"kernelgate.checks.{name}") for name in names]
