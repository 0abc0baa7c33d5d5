"""The files of matrix/libraries agree with the libraries' records."""

import pytest

from kernelgate.gate.libraries import rows
from kernelgate.records.libraries import BUILT_IN, Blame, read_libraries
from kernelgate.records.library_records import read_library_records
from kernelgate.toolchains import TOOLCHAINS

LIBRARIES = read_libraries()
ROWS = rows(read_library_records(), LIBRARIES)


@pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
def test_a_library_has_its_tests_and_each_of_its_causes_is_on_record(library):
    assert library.toolchain in TOOLCHAINS
    assert bool(library.tests) != any((BUILT_IN / "tests" / library.name).glob("test_*.py"))
    results = (result for row in ROWS if row.library == library for result in row.results)
    # A limit of the simulation is in no record from a GPU.
    others = {cause for cause in library.cause if cause.blame is not Blame.KERNELGATE}
    assert others <= {cause.traced for each in results for cause in each.causes}


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_library_has_kernels_built_by_three_releases(name):
    records = (result.record for row in ROWS if row.library.name == name for result in row.results)
    assert len({each.release for each in records if each.kernels}) >= 3


def test_every_record_is_of_a_listed_library():
    assert {row.library.name for row in ROWS} <= LIBRARIES.keys()


def test_the_range_that_tile_kernels_declares_is_false():
    (row,) = (
        each for each in ROWS if (each.library.name, each.version) == ("tile-kernels", "1.0.0")
    )
    assert row.declares == ">=0.1.9"
    assert {"0.1.10", "0.1.12", "0.1.16"} <= {each.record.release for each in row.refuted_by}
