"""Checks, in a process of the env's own, that the version imported is the version pinned."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kernelgate.envs.failure import EnvFailure
from kernelgate.machine import lifetime
from kernelgate.records import Identity, schema
from kernelgate.records.outcomes import Outcome
from kernelgate.toolchains import TOOLCHAINS

DEADLINE = 180


def verify(
    python: Sequence[str],
    environment: Mapping[str, str],
    pinned: Identity,
    *,
    any_libraries: bool = False,
) -> Identity:
    """`python` and `environment` are those that the cases get, so the same files are found."""
    what = f"{pinned.name} {pinned}"
    try:
        done = subprocess.run(
            [*python, "-m", __name__, pinned.name],
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=DEADLINE,
            preexec_fn=lifetime.die_with_parent,
        )
    except subprocess.TimeoutExpired:
        message = f"{what} does not import within {DEADLINE} s"
        raise EnvFailure(Outcome.HANG, message, pinned) from None
    if done.returncode < 0:
        message = f"importing {what} ends in signal {-done.returncode}"
        raise EnvFailure(Outcome.CRASH, message, pinned)
    answers = [line for line in done.stdout.splitlines() if line.startswith(f"{__name__} ")]
    if not answers:
        last = "\n".join(reversed(done.stderr.strip().splitlines()[-6:]))
        raise EnvFailure(Outcome.IMPORT_ERROR, f"{what} does not import: {last}", pinned)
    found = schema.load(Identity, json.loads(answers[-1].partition(" ")[2]))
    if (replace(found, libraries=pinned.libraries) if any_libraries else found) != pinned:
        raise EnvFailure(Outcome.IMPORT_ERROR, f"{what} is pinned, but {found} is imported")
    return found


if __name__ == "__main__":
    print(f"\n{__spec__.name}", json.dumps(schema.dump(TOOLCHAINS[sys.argv[1]].imported())))
