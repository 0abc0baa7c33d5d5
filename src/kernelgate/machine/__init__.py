"""Describes this machine and this env."""

from kernelgate.machine.hardware import Target

__all__ = ["Target"]
