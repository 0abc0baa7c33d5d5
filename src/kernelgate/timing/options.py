"""The timing's part of the command line."""

import argparse
import json
from pathlib import Path

import pytest

OFF = "--kernelgate-no-timing"
ONLY = "--kernelgate-only-timed"


def add_options(parser: pytest.Parser) -> None:
    add = parser.getgroup("kernelgate").addoption
    add(OFF, action="store_true", help="check the values of timed cases, and do not time them")
    # The gate's way to time some cases again: ids among the arguments would add to its paths.
    add(ONLY, metavar="FILE", type=_read_ids, help=argparse.SUPPRESS)


def _read_ids(path: str) -> list[str]:
    try:
        return list(map(str, json.loads(Path(path).read_text())))
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error.strerror}") from None
