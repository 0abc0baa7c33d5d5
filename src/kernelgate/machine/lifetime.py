"""Ties a process to its parent, so that nothing outlives a killed run. Linux only."""

import ctypes
import signal

_prctl = ctypes.CDLL(None).prctl
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36


def die_with_parent() -> None:
    _prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL), 0, 0, 0)


def adopt_orphans() -> None:
    """Descendants that lose their parent, daemons included, become this process's children."""
    _prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
