"""Starts the child's pytest session, and ends the process."""

import faulthandler
import importlib
import os
import sys
import tempfile
from collections.abc import Sequence
from multiprocessing.connection import Connection

import pytest
from _pytest.config import default_plugins

from kernelgate.case import hooks
from kernelgate.checks import discovery
from kernelgate.runner.isolation import messages
from kernelgate.runner.isolation.child import bytecode, exiting
from kernelgate.runner.isolation.child.channel import Channel
from kernelgate.runner.isolation.child.collecting import CollectPlugin
from kernelgate.runner.isolation.child.running import RunPlugin
from kernelgate.runner.isolation.child.session import SessionPlugin
from kernelgate.runner.isolation.diagnosis import describe, device_fault

#: Imported once, by the fork server.
_CHECKS = discovery.import_plugins()
for _name in default_plugins:
    importlib.import_module(f"_pytest.{_name}")


def main(args: Sequence[str], connection: Connection, stacks: int) -> int:
    """`stacks` is the descriptor of the file that gets the Python stack on a crash or a hang."""
    channel = Channel(connection)
    os.set_inheritable(connection.fileno(), False)
    faulthandler.enable(stacks, all_threads=False)
    faulthandler.register(messages.DUMP_STACK, stacks, all_threads=False)
    sys.argv[:] = ["pytest", *args]
    exiting.protect_shared_files()
    bytecode.correct_file_names()
    collector, session = CollectPlugin(channel, stacks), SessionPlugin(channel)
    cases = RunPlugin(channel, collector.load)
    for check in _CHECKS:
        hooks.PLUGINS.register(check)
    plugins = [collector, session, cases, *_CHECKS]
    try:
        code = int(pytest.main(list(args), plugins=plugins))
    except (Exception, pytest.fail.Exception) as error:
        code = 1
        session.fail(f"pytest failed as it ended: {describe(error)}")
    except SystemExit as error:
        code = error.code if isinstance(error.code, int) else int(error.code is not None)
    if cases.stop and code and not session.saw_failure:
        session.fail(f"a hook set pytest's exit status to {code}")
    sys.stdout.flush()
    if cases.stop and cases.stop.run_exit_handlers and not device_fault():
        faulthandler.enable(stacks, all_threads=False)  # pytest has pointed it at stderr again.
        with tempfile.TemporaryFile() as stderr:
            os.dup2(stderr.fileno(), 2)
        channel.share_stderr()
        exiting.exit_interpreter()
    return 0 if cases.stop else code
