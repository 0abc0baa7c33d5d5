"""Turns two records into a verdict on moving the pin. docs/gate.md has the rules."""

from kernelgate.gate.change import Change, classify
from kernelgate.gate.finding import Policy
from kernelgate.gate.verdict import Comparison, Difference, Verdict, compare

__all__ = ["Change", "Comparison", "Difference", "Policy", "Verdict", "classify", "compare"]
