"""Finds this machine's GPUs, and chooses the architecture to build for."""

import contextlib
import ctypes
import functools
import os
import re
import subprocess
import sys
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from kernelgate.errors import InputError, MachineError
from kernelgate.machine import driver

DEFAULT_ARCH = "sm_90a"
CPU = "cpu"
VISIBLE = "CUDA_VISIBLE_DEVICES"
#: ROCm applies the first of these, and then the second, or else VISIBLE.
_ROCR_VISIBLE, _HIP_VISIBLE = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"

#: Set where the GPU is hidden on purpose, as it is from a case that is only built.
NO_GPU = "KERNELGATE_NO_GPU"

_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
#: The graphics that are built into AMD's CPUs.
_INTEGRATED = re.compile(r"gfx(90[29c]|103[3567]|1103|115.)")
_ROOT = Path("/")
#: The vendor and the start of the class of a GPU on the PCI bus. AMD displays are left out.
_PCI_GPUS = {"0x10de 0x03": "NVIDIA", "0x1002 0x12": "AMD"}
_PRINT_ARCH = "from kernelgate.machine.hardware import find_device; print(find_device().arch)"

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


@dataclass(frozen=True)
class Device:
    model: str
    arch: str
    #: A value of HIP_VISIBLE_DEVICES, if HIP would take a CPU's graphics for its first GPU.
    hip_visible: str | None = None


@dataclass(frozen=True)
class Target:
    """The architecture that kernels are built for, and whether this machine can run them."""

    arch: str
    runs: bool

    @property
    def runs_on_gpu(self) -> bool:
        return self.runs and self.arch != CPU

    @property
    def capability(self) -> int:
        """90 for sm_90a, and 0 for a target that is not an NVIDIA GPU."""
        return int(self.arch[3:].rstrip("af")) if self.arch.startswith("sm_") else 0

    @classmethod
    def choose(cls, wanted: str | None, present: str | None) -> "Target":
        arch = wanted or present or DEFAULT_ARCH
        return cls(arch, runs=arch in (present, CPU))


def parse_arch(text: str) -> str:
    """Normalise an architecture. `sm_90` becomes `sm_90a`, with all of that GPU's instructions.

    A family, such as `sm_100f`, is no GPU's own architecture, so it is built and never run.
    """
    name = text.strip().lower()
    if re.fullmatch(rf"{CPU}|ascend|gfx[0-9a-f]{{3,4}}", name):
        return name
    if family := re.fullmatch(r"sm_?(\d{3}f)", name):
        return f"sm_{family[1]}"
    match = re.fullmatch(r"sm_?(\d{2,3})a?", name)
    if not match:
        raise InputError(f"{text!r} is not a GPU architecture; write it like sm_90a or gfx942")
    return _arch_name(int(match[1]))


def _arch_name(capability: int) -> str:
    return f"sm_{capability}{'a' if capability >= 90 else ''}"


@functools.cache
def find_device() -> Device | None:
    """The first visible GPU. This initialises CUDA, so the caller cannot fork cases afterwards.

    A driver that fails is a MachineError: a broken GPU runner must not pass as a CPU machine.
    """
    return _nvidia_device() or _amd_device(_AMD_NODES)


def check_gpu(arch: str | None = None) -> None:
    """Raise MachineError if this machine has a GPU that cannot be used.

    Such a run would only build, and pass. Naming an `arch` asks for a build alone, unless it is
    the hidden GPU's own.
    """
    if find_device() or os.environ.get(NO_GPU):
        return
    hidden = _hidden_arch()
    if arch not in (None, hidden):
        return
    if hidden:
        cause = f"{visibility()} hides it"
    elif not (vendor := _gpu_vendor()):
        return
    else:
        cause = "/dev/kfd cannot be opened" if vendor == "AMD" else _why_no_nvidia_device()
    raise MachineError(
        f"this machine has a GPU that cannot be used: {cause}. To build without running, "
        "pass `--require compile` (to pytest, `--kernelgate-require compile`)"
    )


def visibility() -> str:
    """The variables that limit the visible GPUs here, with their values."""
    names = (_ROCR_VISIBLE, _HIP_VISIBLE, VISIBLE)
    return " and ".join(f"{name}={os.environ[name]!r}" for name in names if name in os.environ)


def gpu_environment(target: Target) -> dict[str, str]:
    """Variables that show a process the GPU for `target`, or hide all GPUs if there is none."""
    if not target.runs:
        return {VISIBLE: "", _HIP_VISIBLE: ""} if _HIP_VISIBLE in os.environ else {VISIBLE: ""}
    device = _amd_device(_AMD_NODES) if target.arch.startswith("gfx") else None
    return {_HIP_VISIBLE: device.hip_visible} if device and device.hip_visible else {}


def _hidden_arch() -> str | None:
    """The architecture of the GPU that a process would find if no variable hid any."""
    if not visibility() or not (driver.loaded() or _AMD_NODES.exists()):
        return None
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_VISIBLE_DEVICES")}
    command = [sys.executable, "-P", "-c", _PRINT_ARCH]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return done.stdout.strip() or None


def _gpu_vendor() -> str | None:
    """The vendor of a GPU that Linux lists, even in a container that was not given the GPU."""
    for device in _ROOT.glob("sys/bus/pci/devices/*"):
        with contextlib.suppress(OSError):
            vendor, kind = ((device / name).read_text().strip() for name in ("vendor", "class"))
            if name := _PCI_GPUS.get(f"{vendor} {kind[:4]}"):
                return name
    nodes = (*_ROOT.glob("proc/driver/nvidia/gpus/*"), *_ROOT.glob("dev/nvidia[0-9]*"))
    return "NVIDIA" if nodes else None


def _why_no_nvidia_device() -> str:
    advice = "is the driver installed, and was this container started with the GPU?"
    if not (cuda := driver.loaded()):
        return f"there is no {driver.LIBRARY} ({advice})"
    if cuda.cuInit(0) == driver.STUB_LIBRARY:
        return f"the {driver.LIBRARY} on the library path is the toolkit's stub"
    return f"the CUDA driver finds no device ({advice})"


def _amd_device(nodes: Path) -> Device | None:
    """The first GPU that HIP shows. A CPU's graphics count only if ROCm's variables name them."""
    if not os.access(_ROOT / "dev/kfd", os.R_OK):
        return None
    gpus = list(_amd_gpus(nodes))
    gpus = [gpus[number] for number in _listed(gpus, os.environ.get(_ROCR_VISIBLE))]
    shown = _listed(gpus, os.environ.get(_HIP_VISIBLE, os.environ.get(VISIBLE)))
    is_chosen = _ROCR_VISIBLE in os.environ or _HIP_VISIBLE in os.environ
    fit = [number for number in shown if is_chosen or not _INTEGRATED.fullmatch(gpus[number][0])]
    if not fit:
        return None
    arch = gpus[fit[0]][0]
    return Device(f"AMD {arch}", arch, None if fit == shown else ",".join(map(str, fit)))


def _amd_gpus(nodes: Path) -> Iterator[tuple[str, str]]:
    """The architecture and the UUID of each GPU in the driver's topology, where 90402 is gfx942."""
    for properties in sorted(nodes.glob("*/properties"), key=lambda file: int(file.parent.name)):
        with contextlib.suppress(PermissionError):  # A GPU that belongs to another container.
            fields = dict(re.findall(r"(\w+) (\d+)", properties.read_text()))
            if version := int(fields.get("gfx_target_version", 0)):  # A CPU has 0.
                arch = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
                yield arch, f"gpu-{int(fields.get('unique_id', 0)):016x}"


def _listed(gpus: Sequence[tuple[str, str]], visible: str | None) -> list[int]:
    """The positions of the GPUs that a variable lists, up to the first entry that names none."""
    if visible is None:
        return list(range(len(gpus)))
    known = {name: number for number, gpu in enumerate(gpus) for name in (str(number), gpu[1])}
    names = takewhile(known.__contains__, (name.strip() for name in visible.lower().split(",")))
    return [known[name] for name in names]


def _nvidia_device() -> Device | None:
    try:
        cuda = ctypes.CDLL(driver.LIBRARY)
    except OSError:
        return None
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    major, minor = ctypes.c_int(), ctypes.c_int()
    status = (
        cuda.cuInit(0)
        or cuda.cuDeviceGet(ctypes.byref(device), 0)
        or cuda.cuDeviceGetName(name, len(name), device)
        or cuda.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
        or cuda.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
    )
    if status in (driver.NO_DEVICE, driver.STUB_LIBRARY):
        return None
    if status:
        raise MachineError(f"the CUDA driver does not start: {driver.describe(cuda, status)}")
    return Device(name.value.decode(), _arch_name(10 * major.value + minor.value))


def gpu_orders() -> tuple[str, ...]:
    """For each GPU like the first, a value of VISIBLE that puts it first and hides no other."""
    if len(ordinals := _same_model()) < 2:
        return ()
    models = _nvidia_models()
    names = os.environ[VISIBLE].split(",") if VISIBLE in os.environ else range(len(models))
    return tuple(",".join(map(str, [names[n], *names[:n], *names[n + 1 :]])) for n in ordinals)


def free_gpu_memory() -> list[int]:
    """The free bytes of each GPU like the first, after `find_device`. It creates no context."""
    import pynvml

    free = []
    with contextlib.suppress(pynvml.NVMLError):
        for ordinal in _same_model():
            pynvml.nvmlInit()
            identifier = ctypes.create_string_buffer(16)
            # Under MIG the first version of this call names the whole GPU, whose memory is hidden.
            driver.call("cuDeviceGetUuid_v2", identifier, ordinal)
            name = uuid.UUID(bytes=identifier.raw)
            try:
                handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{name}")
            except pynvml.NVMLError:
                handle = pynvml.nvmlDeviceGetHandleByUUID(f"MIG-{name}")
            free.append(int(pynvml.nvmlDeviceGetMemoryInfo(handle).free))
    return free


def _same_model() -> list[int]:
    """The ordinals of the GPUs of the first one's model, since a record names a single model."""
    models = _nvidia_models()
    return [ordinal for ordinal, model in enumerate(models) if model == models[0]]


def _nvidia_models() -> list[bytes]:
    cuda, count, name = driver.loaded(), ctypes.c_int(), ctypes.create_string_buffer(256)
    if cuda is None or cuda.cuDeviceGetCount(ctypes.byref(count)):
        return []
    return [name.value for n in range(count.value) if not cuda.cuDeviceGetName(name, len(name), n)]


def driver_version() -> str | None:
    import pynvml

    try:
        pynvml.nvmlInit()
        return str(pynvml.nvmlSystemGetDriverVersion())
    except pynvml.NVMLError:
        return None
