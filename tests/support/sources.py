"""Projects that pip builds offline, and git repositories."""

import json
import subprocess

BACKEND = """
import pathlib, tomllib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    stem = f"{project['name'].replace('-', '_')}-{project['version']}"
    fields = ["Metadata-Version: 2.1", f"Name: {project['name']}", f"Version: {project['version']}"]
    fields += [f"Requires-Dist: {each}" for each in project["dependencies"]]
    files = {str(p.relative_to("src")): p.read_text() for p in pathlib.Path("src").rglob("*.py")}
    files[f"{stem}.dist-info/METADATA"] = "\\n".join(fields) + "\\n"
    files[f"{stem}.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n"
    files[f"{stem}.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in files)
    pathlib.Path("built-here").touch()
    with zipfile.ZipFile(f"{wheel_directory}/{stem}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return f"{stem}-py3-none-any.whl"
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "{name}"
version = "{version}"
dependencies = {requires}
"""


def write_project(folder, name, version, files, requires=()):
    """`files` go under src/."""
    pyproject = PYPROJECT.format(name=name, version=version, requires=json.dumps(list(requires)))
    files = {f"src/{path}": text for path, text in files.items()}
    for path, text in (files | {"backend.py": BACKEND, "pyproject.toml": pyproject}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-c", "commit.gpgsign=false", *args]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    """Everything in the folder, on the branch `main`. Returns the commit."""
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=test")
    return git(folder, "rev-parse", "HEAD").strip()
