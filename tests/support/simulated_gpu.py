"""A stand-in for torch with a queue and a clock, on which a kernel takes the time that it says."""

TORCH = """
import os, sys, time, types

__version__, float32, Tensor = "0", None, object
cuda = sys.modules[__name__]
#: When the queue is empty, on the host's clock; and what was queued since the last wait.
idle, queued = 0.0, []

def enqueue(microseconds, what="kernel"):
    global idle
    idle = max(idle, time.monotonic()) + microseconds / 1e6
    queued.append(what)

class Event:
    def __init__(self, enable_timing): assert enable_timing
    def record(self):
        enqueue(0, "event")
        self.at = idle
    def query(self): return time.monotonic() >= self.at
    def elapsed_time(self, end): return 1000 * (end.at - self.at)

def synchronize():
    time.sleep(max(0, idle - time.monotonic()))
    queued.clear()

def _sleep(cycles): enqueue(cycles / 2000, "spin")
def ones(size, **_): return types.SimpleNamespace(sum=lambda: enqueue(50, f"read {4 * size}"))
def get_device_properties(_): return types.SimpleNamespace(L2_cache_size=1000)
def get_device_name(): return os.environ.get("SIMULATED_MODEL", "Fake H100")
def current_device(): return 0
def is_available(): return True
def is_initialized(): return False
def is_current_stream_capturing(): return False
"""
