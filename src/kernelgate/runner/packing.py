"""Sends all that xdist says of a case as one string of bytes.

xdist sends six messages a case, which execnet reads in pure Python, each on a thread that has to
win the GIL. In a run of quick tests the workers would wait for that.
"""

import marshal
from typing import Any

import pytest

#: Every supported Python reads it.
_VERSION = 4
_LAST = "runtest_protocol_complete"


def open_channel(node: Any) -> Any:
    """In the controller. It shares the node's gateway, so events keep their order."""

    def unpack(packed: bytes) -> None:
        for event in marshal.loads(packed):
            node.process_from_remote(event)

    channel = node.gateway.newchannel()
    channel.setcallback(unpack)
    return channel


def send_on(channel: Any, config: pytest.Config) -> None:
    """In a worker."""
    plugins = config.pluginmanager.get_plugins()
    interactor: Any = next(each for each in plugins if type(each).__name__ == "WorkerInteractor")
    send_alone = interactor.sendevent
    held: list[tuple[str, dict[str, object]]] = []
    can_wait = {"testreport", "logfinish", _LAST}
    if config.option.verbose <= 0:  # Else the terminal names each case as it starts.
        can_wait.add("logstart")

    def send(name: str, **fields: object) -> None:
        if name in can_wait:
            held.append((name, fields))
        if held and (name == _LAST or name not in can_wait):
            channel.send(marshal.dumps(held, _VERSION))
            held.clear()
        if name not in can_wait:
            send_alone(name, **fields)

    interactor.sendevent = send
