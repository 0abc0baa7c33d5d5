"""zzz_kernelgate.pth imports this in each Python process that a case starts."""

from kernelgate.checks.kernels import listener
from kernelgate.checks.no_gpu import simulation

listener.start()
simulation.start()
