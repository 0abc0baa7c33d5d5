"""`python -m kernelgate`."""

from kernelgate.cli import main

main()
