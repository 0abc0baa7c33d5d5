"""Errors that are reported in a line, without a traceback."""


class InputError(Exception):
    """A bad argument or an unreadable file. The commands exit with 2."""


class MachineError(Exception):
    """A problem with the machine, which must not be blamed on a toolchain."""
