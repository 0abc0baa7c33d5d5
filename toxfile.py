"""Lets tox run any env or library that kernelgate knows.

tox's venv holds only the engine. The pinned env is built by the engine, as `kernelgate run`
builds it, so that a pin which fails to install still leaves a record.
"""

import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from tox.config.cli.parser import ToxParser
from tox.config.loader.memory import MemoryLoader
from tox.config.sets import EnvConfigSet
from tox.config.types import Command
from tox.plugin import impl
from tox.session.state import State
from tox.tox_env.python.pip.req_file import PythonDeps
from tox.tox_env.python.virtual_env.runner import VirtualEnvRunner
from tox.tox_env.register import ToxEnvRegister

ROOT = Path(__file__).parent
sys.path.insert(0, str(ROOT / "src"))

# These need nothing that tox does not have.
from kernelgate.envs.failure import EnvFailure, record_without_cases  # noqa: E402
from kernelgate.records.libraries import read_libraries  # noqa: E402
from kernelgate.records.outcomes import Outcome  # noqa: E402
from kernelgate.toolchains import TOOLCHAINS  # noqa: E402


class SharingRunner(VirtualEnvRunner):
    """A tox env that sees the packages of the Python that runs tox, above all torch.

    `system_site_packages` would miss them where that Python is itself a venv.
    """

    @staticmethod
    def id() -> str:
        return "kernelgate-sharing"

    def create_python_env(self) -> None:
        super().create_python_env()
        folders = "".join(f"{folder}\n" for folder in self._shared_folders())
        (self.env_site_package_dir() / "zz-kernelgate-tox.pth").write_text(folders)

    def _shared_folders(self) -> list[str]:
        if self.base_python.version_info[:2] != sys.version_info[:2]:
            return []
        return [folder for folder in sys.path if folder and any(Path(folder).glob("*.dist-info"))]


class MatrixRunner(SharingRunner):
    """A tox env that runs the engine from the checkout, which needs no build backend."""

    @staticmethod
    def id() -> str:
        return "kernelgate-matrix"

    @classmethod
    def extract_base_python(cls, env_name: str) -> None:
        """The 3.6 of `cutlass-3.6` is not a Python version."""

    def _shared_folders(self) -> list[str]:
        return [str(ROOT / "src"), *super()._shared_folders()]

    def _install_deps(self) -> None:
        project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        try:
            self._install(PythonDeps(project["dependencies"], ROOT), "PythonRun", "deps")
        except SystemExit:
            failure = EnvFailure(Outcome.MACHINE_ERROR, "cannot install kernelgate's dependencies")
            record = ROOT / f"reports/local/{self.name}.jsonl"
            record_without_cases(record, self.name, None, failure)
            raise

    @property
    def environment_variables(self) -> dict[str, str]:
        variables = super().environment_variables
        variables["KERNELGATE_TOX_ARCH"] = getattr(self.options, "arch", None) or ""
        return variables


@impl
def tox_register_tox_env(register: ToxEnvRegister) -> None:
    register.add_run_env(SharingRunner)
    register.add_run_env(MatrixRunner)


@impl
def tox_add_option(parser: ToxParser) -> None:
    parser.add_argument("--arch", default="", help="build kernels for this GPU, such as sm_100a")


@impl
def tox_extend_envs() -> Iterator[str]:
    """Admit each library, and the versions that the command line names and tox.ini lacks."""
    yield from read_libraries()
    prefixes = tuple(f"{name}-" for name in TOOLCHAINS)
    args = sys.argv[: sys.argv.index("--")] if "--" in sys.argv else sys.argv
    for arg in args:
        names = arg.removeprefix("-e").removeprefix("=").split(",")
        yield from (name for name in names if name.startswith(prefixes) and "{" not in name)


@impl
def tox_add_env_config(env_conf: EnvConfigSet, state: State) -> None:
    """Make a library's env run `kernelgate library`, with the arguments after tox's `--`."""
    if env_conf.name not in read_libraries():
        return
    work, arch = state.conf.core["work_dir"], getattr(state.conf.options, "arch", None)
    command = ["python", "-P", "-m", "kernelgate", "library", env_conf.name]
    command += [f"--cache={work / '.shared'}", f"--env-folder={work / env_conf.name / 'pinned'}"]
    command += [*([f"--arch={arch}"] if arch else []), *(state.conf.pos_args(None) or ())]
    description = "run this library's tests on the releases that it declares, and on newer ones"
    env_conf.loaders.insert(0, MemoryLoader(commands=[Command(command)], description=description))
