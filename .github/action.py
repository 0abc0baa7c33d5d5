"""The second step of action.yml: turns its inputs into one `kernelgate gate`, and reports on it."""

import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from kernelgate.commands.exiting import exit_with
from kernelgate.errors import InputError

FORMATS = {"markdown": "gate.md", "junit": "gate.xml", "json": "gate.json"}


def take(name: str) -> str:
    """Read an input and unset its variable, which would keep a baseline from being reused."""
    return os.environ.pop(f"GATE_{name}", "").strip()


def is_true(name: str) -> bool:
    if (value := take(name).lower()) not in ("true", "false"):
        raise InputError(f"{name.lower().replace('_', '-')} is true or false, not {value!r}")
    return value == "true"


def sides() -> list[str]:
    pins, baseline, candidate, base = map(take, ("PINS", "BASELINE", "CANDIDATE", "BASE"))
    if pins and base and not baseline:
        if subprocess.run(["git", "cat-file", "-e", base], capture_output=True).returncode:
            subprocess.run(["git", "fetch", "--quiet", "--depth=1", "origin", base])
        baseline = f"{base}:{pins}"
    chosen = [baseline, candidate or pins]
    if not all(chosen) or any(side.startswith("-") for side in chosen):
        raise InputError("give `pins` on a pull request, or else `baseline` and `candidate`")
    return chosen


def main() -> int:
    results = Path(tempfile.mkdtemp(prefix="kernelgate-", dir=os.environ["RUNNER_TEMP"]))
    command = [sys.executable, "-P", "-m", "kernelgate", "gate", *sides()]
    command += [f"--require={take('REQUIRE')}", f"--results={results}"]
    command += [f"--arch={arch}"] if (arch := take("ARCH")) else []
    command += [f"--after={after}"] if (after := take("AFTER")) else []
    command += [f"--max-slowdown={take('MAX_SLOWDOWN')}"]
    command += [] if is_true("KERNELS") else ["--no-kernels"]
    command += [] if is_true("TIMING") else ["--no-timing"]
    command += ["--allow-code-changes"] if is_true("ALLOW_CODE_CHANGES") else []
    command += [f"--with={line.strip()}" for line in take("WITH").splitlines() if line.strip()]
    command += [f"--{kind}={results / name}" for kind, name in FORMATS.items()]
    try:
        command += ["--", *shlex.split(take("PYTEST_ARGS"))]
    except ValueError as error:
        raise InputError(f"pytest-args: {error}") from None
    token = secrets.token_hex()  # A test's output must not be taken for a workflow command.
    print(f"::stop-commands::{token}", flush=True)
    exit_code = subprocess.run(command, stderr=subprocess.STDOUT).returncode
    print(f"\n::{token}::", flush=True)
    summary, data = (read(results / FORMATS[kind]) for kind in ("markdown", "json"))
    append("GITHUB_STEP_SUMMARY", summary or "## kernelgate gave no verdict\n\nSee the log.\n")
    verdict = json.loads(data)["verdict"] if data else ""
    append("GITHUB_OUTPUT", f"verdict={verdict}\nresults={results}\n")
    return exit_code


def read(path: Path) -> str:
    return path.read_text("utf-8") if path.exists() else ""


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    exit_with(main)
