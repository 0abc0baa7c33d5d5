"""Run records: one JSON Lines file a run. docs/formats.md has the format."""

from kernelgate.records.model import INSTALL, ROOT, Case, Identity, Mutant, Record, Run, Surface
from kernelgate.records.reader import read_record
from kernelgate.records.writer import RecordWriter

__all__ = [
    "INSTALL",
    "ROOT",
    "Case",
    "Identity",
    "Mutant",
    "Record",
    "RecordWriter",
    "Run",
    "Surface",
    "read_record",
]
