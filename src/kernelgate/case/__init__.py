"""The state of the running case: its options, phases, marks, kernels and evidence."""
