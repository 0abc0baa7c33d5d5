"""An offline wheelhouse of tiny stand-ins for the real packages."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.dsl import dsl_files

WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


@dataclass
class Wheelhouse:
    folder: Path

    def add(self, name, version, files, requires=()):
        stem = f"{name.replace('-', '_')}-{version}"
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        fields += [f"Requires-Dist: {requirement}" for requirement in requires]
        files = files | {
            f"{stem}.dist-info/METADATA": "\n".join(fields) + "\n",
            f"{stem}.dist-info/WHEEL": WHEEL,
        }
        record = f"{stem}.dist-info/RECORD"
        files[record] = "".join(f"{path},,\n" for path in [*files, record])
        path = self.folder / f"{stem}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            for file, text in files.items():
                wheel.writestr(file, text)
        return path

    def add_dsl(self, version, *, says=None, code="", requires=(), builds=True):
        """With `builds`, its import builds a kernel, so that any test which imports it counts."""
        files = dsl_files(says or version, "compile()\n" * builds + code)
        return self.add("nvidia-cutlass-dsl", version, files, requires)


@pytest.fixture
def wheelhouse(project, tmp_path, monkeypatch):
    folder = tmp_path / "wheels"
    folder.mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    monkeypatch.setenv("KERNELGATE_CACHE", str(tmp_path / "cache"))
    return Wheelhouse(folder)
