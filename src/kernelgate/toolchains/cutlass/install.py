"""Installs NVIDIA's CUTLASS, the C++ headers."""

import importlib.util
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from kernelgate.errors import InputError
from kernelgate.machine import toolkit
from kernelgate.records import Identity
from kernelgate.toolchains.installer import Toolchain, Tools
from kernelgate.toolchains.nvcc import cache, marker

_PACKAGE = "cutlass_library"
_INCLUDE = Path("source", "include")
_VERSION_FILE = Path("cutlass", "version.h")
_CHECKOUT = (
    "check out the tag v{} of https://github.com/NVIDIA/cutlass, and run the env cutlass-local "
    "with --headers FOLDER"
)
#: Wrappers of the headers that every CUTLASS kernel includes. They add the env's marker.
_MARKING_HEADERS = Path(__file__).with_name("include")


class Cutlass(Toolchain):
    name = "cutlass"
    distribution = "nvidia-cutlass"
    factors = ("cudaX.Y",)
    suites = ("cutlass_epilogues",)
    owns = ("nvidia-cutlass*",)
    headers_only = True
    header_folders = ("include", "cutlass")
    unlisted = (Version("4.3.5"),)  # The wheels end with 4.2.
    incidental = True
    needs_nvcc = True
    generated = ("*.ptx",)
    worker_memory = 4 << 30  # The compiler takes 3 GB for one GEMM.

    def accepts(self, factor: str) -> bool:
        return bool(re.fullmatch(r"cuda\d+\.\d+", factor))

    def ensure_tools(
        self, factors: Sequence[str], shared: Path, log: Callable[[str], None]
    ) -> Tools:
        from kernelgate.toolchains.nvcc.supply import supply

        builds = cache.cache_folder(shared)
        found = supply(factors[0].removeprefix("cuda") if factors else None, shared, builds, log)
        return Tools(f"cuda{found.release}", found.environment() | {cache.VARIABLE: str(builds)})

    def install_steps(self, version: Version, factors: Sequence[str]) -> list[list[str]]:
        return [[f"{self.distribution}=={version}", "--no-deps"]]

    def version_of(self, source: Path) -> Version:
        include = _include_folder(source)
        return Version(f"{_release(include)}+{_local_version(include)}")

    def link_source(self, source: Path, site: Path) -> None:
        link = site / _PACKAGE / _INCLUDE
        link.parent.mkdir(parents=True)
        link.symlink_to(_include_folder(source))

    def install_unlisted(
        self, version: Version, site: Path, shared: Path, log: Callable[[str], None]
    ) -> None:
        from kernelgate.toolchains import conda_forge

        prefix = shared / f"cutlass-{version}"
        conda_forge.ensure(
            f"CUTLASS {version}",
            [f"cutlass={version}"],
            "include" / _VERSION_FILE,
            prefix=prefix,
            otherwise=f"copy {prefix} from a machine that has it; or {_CHECKOUT.format(version)}",
            say=log,
        )
        shutil.copytree(prefix / "include", site / _PACKAGE / _INCLUDE)

    def how_to_get(self, version: Version) -> str | None:
        if version.release < (4, 3):
            return None
        tag = ".".join(map(str, (*version.release, 0, 0)[:3]))
        packaged = f"CUTLASS is packaged up to 4.2, and as {self.unlisted[-1]}"
        return f"{packaged}. For {version}, {_CHECKOUT.format(tag)}"

    def pinned(self, version: Version, factors: Sequence[str]) -> Identity:
        release = ".".join(map(str, version.release[:3]))  # The wheels have a fourth part.
        return Identity(self.name, release + (f"+{version.local}" if version.local else ""))

    def imported(self) -> Identity:
        include = headers()
        version = self.version_of(include) if include.is_symlink() else _release(include)
        return Identity(self.name, str(version), f"cuda{toolkit.current().release}")

    def site_environment(self, site: Path, pinned: Identity) -> dict[str, str]:
        """Make a user's own builds find the pinned headers before any copy of theirs."""
        include = site / _PACKAGE / _INCLUDE
        cuda = str(pinned.libraries).removeprefix("cuda")
        defines = bridge(Version(pinned.version), Version(cuda))
        marked = marker.PinnedHeaders.of(pinned, include)
        defines[marker.MACRO] = marked.marker
        flags = [f'-I"{_MARKING_HEADERS}"', f'-I"{include}"']
        flags += (f"-D{name}={value}" for name, value in defines.items())
        flags.append(os.environ.get("NVCC_PREPEND_FLAGS", ""))
        root = str(include.resolve().parent)
        paths = {"CUTLASS_PATH": root, "CUTLASS_DIR": root}
        return {"NVCC_PREPEND_FLAGS": " ".join(flags), **paths, **marked.environment()}

    def cache_environment(self, folder: Path) -> dict[str, str]:
        return {"TORCH_EXTENSIONS_DIR": str(folder / "torch-extensions")}

    def dump_environment(self, folder: Path) -> dict[str, str]:
        keep = f"{os.environ.get('NVCC_APPEND_FLAGS', '')} --keep --keep-dir={folder}"
        builds = {cache.VARIABLE: str(folder / "builds"), "NVCC_APPEND_FLAGS": keep}
        return self.cache_environment(folder) | builds

    def generated_code(self, folder: Path) -> Iterator[tuple[str, str]]:
        """The PTX that a user's own nvcc kept, and the PTX inside the libraries that we built."""
        from kernelgate.toolchains.nvcc.library import Library

        yield from super().generated_code(folder)
        for library in sorted(folder.glob("builds/*/*/*.so")):
            yield f"{library.parent.name.rpartition('-')[0]}.ptx", Library(library).ptx


def headers() -> Path:
    """The include folder of the CUTLASS that this env pins."""
    spec = importlib.util.find_spec(_PACKAGE)
    if not (spec and spec.submodule_search_locations):
        raise ImportError("the CUTLASS headers are not installed: pip install nvidia-cutlass")
    return Path(next(iter(spec.submodule_search_locations))) / _INCLUDE


def headers_version() -> Version:
    return _release(headers())


def bridge(version: Version, cuda: Version) -> dict[str, str]:
    """The macros without which these headers do not build with that toolkit."""
    # CUDA 13 dropped the driver's unversioned function types, which 3.5.1 uses with it.
    if version.release[:3] == (3, 5, 1) and cuda.major >= 13:
        names = ("PFN_cuTensorMapEncodeTiled", "PFN_cuTensorMapEncodeIm2col")
        return {name: f"{name}_v12000" for name in names}
    return {}


def broadcast_stages(version: Version) -> int:
    """Up to 3.5.0 a row broadcast goes through a pipeline, which runs one tile ahead."""
    return 2 if version < Version("3.5.1") else 0


def broadcasts_take_compute_type(version: Version) -> bool:
    """3.6 puts a second element type before the stride."""
    return version >= Version("3.6")


def _include_folder(source: Path) -> Path:
    for folder in (source, source / "include"):
        if (folder / _VERSION_FILE).is_file():
            return folder.resolve()
    raise InputError(
        f"{source} is no CUTLASS checkout or include folder: it has no {_VERSION_FILE}"
    )


def _release(include: Path) -> Version:
    text = (include / _VERSION_FILE).read_text(errors="replace")
    parts = re.findall(r"#define\s+CUTLASS_(?:MAJOR|MINOR|PATCH)\s+(\d+)", text)
    if len(parts) != 3:
        raise InputError(f"{include / _VERSION_FILE} does not state a version")
    return Version(".".join(parts))


def _local_version(include: Path) -> str:
    """A digest that tells a checkout from the release of the same number, and changes on edits."""
    return f"h{cache.tree_digest(include)[:8]}"
