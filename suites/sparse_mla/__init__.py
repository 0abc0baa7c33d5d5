"""The five kernels of DeepSeek V3.2's sparse attention, alone and chained."""
