"""Run records: one JSON Lines file a run. docs/records.md has the format."""

from kernelgate.records.model import FORMAT, ROOT, Case, Identity, Mutant, Record, Run
from kernelgate.records.reader import read_record
from kernelgate.records.writer import RecordWriter

__all__ = [
    "FORMAT",
    "ROOT",
    "Case",
    "Identity",
    "Mutant",
    "Record",
    "RecordWriter",
    "Run",
    "read_record",
]
