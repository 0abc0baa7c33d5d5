"""A GPU that is there and cannot be used must not pass for a machine without one."""

import pytest

from kernelgate.errors import MachineError
from kernelgate.machine import hardware
from kernelgate.records import read_record

PCI = "sys/bus/pci/devices/0"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, None),
        ({f"{PCI}/vendor": "0x10de", f"{PCI}/class": "0x060400"}, None),
        ({f"{PCI}/vendor": "0x1002", f"{PCI}/class": "0x030000"}, None),
        ({f"{PCI}/vendor": "0x10de", f"{PCI}/class": "0x030200"}, "no libcuda.so.1"),
        ({f"{PCI}/vendor": "0x1002", f"{PCI}/class": "0x120000"}, "/dev/kfd"),
        ({"proc/driver/nvidia/gpus/0/information": ""}, "container"),
    ],
)
def test_the_kernel_shows_a_gpu_that_the_container_lacks(tmp_path, monkeypatch, files, cause):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(hardware, "_ROOT", tmp_path)
    monkeypatch.setattr(hardware, "find_device", lambda: None)
    monkeypatch.setattr(hardware.driver, "loaded", lambda: None)
    for name in (hardware.VISIBLE, hardware.NO_GPU):
        monkeypatch.delenv(name, raising=False)
    hardware.check_gpu("sm_100a")
    if cause:
        with pytest.raises(MachineError, match=cause):
            hardware.check_gpu()
    else:
        hardware.check_gpu()


@pytest.fixture
def hidden(project, fake_driver):
    project.env |= {"FAKE_HIDES": "1", hardware.NO_GPU: ""}
    project.write(
        test_a="from kernelgate.machine import hardware\ndef test_nested(): hardware.check_gpu()"
    )
    return project


@pytest.mark.parametrize(
    ("visible", "option", "outcome"),
    [
        ("", "-q", "machine-error"),
        ("-1", "--kernelgate-arch=sm_90a", "machine-error"),
        ("", "--kernelgate-require=compile", "passed"),
        ("", "--kernelgate-arch=sm_100a", "passed"),
        ("0", "--kernelgate-arch=sm_100a", "passed"),
    ],
)
def test_a_hidden_gpu_is_an_error_unless_a_build_is_asked_for(hidden, visible, option, outcome):
    hidden.env[hardware.VISIBLE] = visible
    done = hidden.pytest(option)
    assert list(hidden.outcomes.values()) == [outcome]
    assert (f"{hardware.VISIBLE}={visible!r} hides it" in done.stdout) is (outcome != "passed")


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("run cutlass-dsl-4.7.0", 1),
        ("gate cutlass-dsl-4.7.0 cutlass-dsl-4.7.1", 3),
        ("bisect cutlass-dsl-4.7.0 cutlass-dsl-4.7.1", 3),
    ],
)
def test_the_commands_say_so_before_they_install(hidden, wheelhouse, command, code):
    for version in ("4.7.0", "4.7.1"):
        wheelhouse.add_dsl(version)
    done = hidden.run("kernelgate", *command.split())
    assert (done.returncode, "installing" in done.stdout) == (code, False)
    (case,) = read_record(hidden.root / "reports/local/cutlass-dsl-4.7.0.jsonl").cases
    assert (case.outcome, "hides it" in case.message) == ("machine-error", True)


def test_doctor_says_so(hidden):
    assert "hides it" in hidden.run("kernelgate", "doctor").stdout
