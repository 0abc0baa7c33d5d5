"""Times the kernels of marked cases."""
