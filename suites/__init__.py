"""The built-in suites: kernels under test beside their cases, one folder a family."""
