"""Checks that the gate reports a planted 10% slowdown, and none between an env and itself.

Run it as `python benchmarks/slowdown` on a GPU. It exits with 1 unless both hold.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from kernelgate.machine.hardware import find_device

HERE = Path(__file__).resolve().parent


def planted_wheel(folder: Path) -> Path:
    """An empty module, whose presence in an env switches the slowdown in test_kernels.py on."""
    info = "planted_slowdown-1.dist-info"
    files = {
        "planted_slowdown.py": "",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: planted-slowdown\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    path = folder / "planted_slowdown-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


def gate(env: str, cache: Path, results: Path, *options: str) -> Any:
    results.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "kernelgate", "gate", env, env, "--no-reuse", *options]
    command += [f"--cache={cache}", f"--results={results}", f"--json={results / 'gate.json'}"]
    command += ["--", "-q", "-pno:cacheprovider", f"--config-file={HERE / 'pytest.ini'}"]
    with (results / "gate.log").open("w") as log:
        subprocess.run([*command, str(HERE / "test_kernels.py")], stdout=log, stderr=log)
    return json.loads((results / "gate.json").read_text())


def speeds(verdict: Any) -> list[Any]:
    return [each for case in verdict["cases"] for each in case["findings"] if each["times"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", nargs="?", default="triton-3.6.0", help="an env of Triton")
    parser.add_argument("--comparisons", type=int, default=10, help="gates of the env with itself")
    parser.add_argument("--jobs", type=int, default=4, help="gates that share the GPU at a time")
    parser.add_argument("--results", type=Path, default=Path("reports/local/slowdown"))
    options = parser.parse_args()
    if not (device := find_device()):
        sys.exit("this benchmark needs a GPU")
    print(f"{device.model}, {options.env}, {options.jobs} gates at a time", flush=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        caches: SimpleQueue[Path] = SimpleQueue()  # Two runs of one env would wait for each other.
        for job in range(options.jobs):
            caches.put(Path(scratch, str(job)))

        def run(name: str, *more: str) -> Any:
            verdict = gate(options.env, cache := caches.get(), options.results / name, *more)
            caches.put(cache)
            lines = (f"\n  {each['subject']}: {each['text']}" for each in speeds(verdict))
            print(f"{name}: {verdict['verdict']}{''.join(lines)}", flush=True)
            return verdict

        planting = pool.submit(run, "planted", f"--with-candidate={planted_wheel(Path(scratch))}")
        same = list(pool.map(run, (f"same-{n + 1}" for n in range(options.comparisons))))
        planted = planting.result()
    reported = [each["reading"] == "slower" for each in speeds(planted)]
    clear = sum(
        each["verdict"] == "UPGRADE" and len(speeds(each)) == len(reported) for each in same
    )
    print(f"planted slowdowns that were reported: {sum(reported)} of {len(reported)}")
    print(f"comparisons with itself that reported none: {clear} of {len(same)}")
    return 0 if reported and all(reported) and clear == len(same) else 1


if __name__ == "__main__":
    sys.exit(main())
