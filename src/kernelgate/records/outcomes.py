"""The outcomes and phases of a case. docs/formats.md gives the meaning of each outcome."""

from enum import StrEnum


class Outcome(StrEnum):
    PASSED = "passed"
    COMPILED = "compiled"
    LOWERED = "lowered"
    WRONG = "wrong"
    FAULT = "fault"
    HANG = "hang"
    CRASH = "crash"
    COMPILE_ERROR = "compile-error"
    IMPORT_ERROR = "import-error"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    MACHINE_ERROR = "machine-error"
    FLAKY = "flaky"
    SKIPPED = "skipped"
    NOT_RUN = "not-run"

    @property
    def label(self) -> str:
        """The name to show to people. It says so if the case was only built."""
        return f"{self}, not run" if self in BUILT else self.value


#: The good outcomes, each with the strength of its evidence.
EVIDENCE = {Outcome.LOWERED: 1, Outcome.COMPILED: 2, Outcome.PASSED: 3}
BUILT = frozenset({Outcome.COMPILED, Outcome.LOWERED})

#: Failures that reach production, and those that stop at the first attempt to build.
SEVERE = frozenset({Outcome.WRONG, Outcome.FAULT, Outcome.HANG, Outcome.CRASH})
ERRORS = frozenset({Outcome.COMPILE_ERROR, Outcome.IMPORT_ERROR, Outcome.ERROR})
FAILURES = SEVERE | ERRORS

#: Outcomes that say nothing about the toolchain.
NO_ANSWER = frozenset({Outcome.MACHINE_ERROR, Outcome.NOT_RUN})

#: Outcomes that keep a run from being green.
RED = FAILURES | NO_ANSWER | {Outcome.FLAKY}


class Phase(StrEnum):
    """A part of a case with its own deadline. Time in no other phase counts as `LAUNCH`."""

    IMPORT = "import"
    COMPILE = "compile"
    LAUNCH = "launch"
    #: One sample of a timed case.
    TIMING = "timing"
    #: Waiting for another process to be done with the GPU. This has no deadline.
    WAIT = "wait"


class Require(StrEnum):
    """The weakest evidence that is good enough."""

    RUN = "run"
    COMPILE = "compile"
