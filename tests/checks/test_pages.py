"""Guarded memory is reused, and given back. test_on_gpu.py has the same on a GPU."""

import pytest

from kernelgate.checks.memory import pages
from support import many_sizes


def test_memory_stays_bounded_over_cases_of_many_sizes(project):
    project.write(test_a=many_sizes.SOURCE)
    project.pytest("--kernelgate-arch=cpu", preload="torch")
    assert set(project.outcomes.values()) == {"passed"}


def test_a_block_is_reused_only_after_its_last_view_is_gone():
    view = pages.take(5, "cpu")[:1]
    address = view.data_ptr()
    assert pages.take(5, "cpu").data_ptr() != address
    del view
    assert pages.take(5, "cpu").data_ptr() == address


@pytest.mark.parametrize(
    ("refused", "calls"),
    [
        (None, "AddressReserve Create Map SetAccess Unmap Release AddressFree"),
        ("cuMemCreate", "AddressReserve Create AddressFree"),
        ("cuMemSetAccess", "AddressReserve Create Map SetAccess Unmap Release AddressFree"),
    ],
)
def test_each_step_of_mapping_device_memory_is_undone(monkeypatch, refused, calls):
    made = []

    def call(function, *_):
        made.append(function.removeprefix("cuMem"))
        if function == refused:
            raise RuntimeError("out of memory")

    monkeypatch.setattr(pages.driver, "call", call)
    monkeypatch.setattr(pages, "_granularity", lambda gpu: 2**21)
    if refused:
        with pytest.raises(RuntimeError, match="out of memory"):
            pages._map_device(2**21, 0)
    else:
        pages._map_device(2**21, 0).undo.close()
    assert made == calls.split()
