"""Gives an env its own home, temporary folder and caches.

A library's JIT cache is rarely keyed by the toolchain's version, so in a shared folder the
candidate would load the baseline's kernels. Settings, credentials and downloads are shared.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from kernelgate.records.folders import MACHINE_TEMP, USER_HOME, machine_temp, user_home
from kernelgate.toolchains import TOOLCHAINS

#: Hidden folders of the home that hold settings, credentials or programs.
_SETTINGS = (
    *(".config", ".local", ".ssh", ".gnupg", ".pki", ".pip", ".aws", ".azure", ".gsutil", ".oci"),
    *(".docker", ".kube", ".kaggle", ".ngc", ".huggingface", ".conda", ".mamba", ".pixi"),
    *(".pyenv", ".asdf", ".nvm", ".cargo", ".rustup", ".nix-profile", ".spack", ".openmpi"),
)
#: Folders of downloads, and of compiler caches that are keyed by the compiler, in the home...
_DOWNLOADS = (".keras", ".torch", ".ccache", ".ollama", ".llama")
#: ...and in its cache folder.
_CACHED_DOWNLOADS = (
    *("huggingface", "torch", "modelscope", "kagglehub", "whisper", "clip", "timm", "wandb"),
    *("pip", "uv", "pypoetry", "git", "ccache", "sccache", "ms-playwright"),
)
#: Variables that move such folders elsewhere.
_DOWNLOAD_VARIABLES = (
    *("HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "HUGGINGFACE_HUB_CACHE", "TORCH_HOME"),
    *("TRANSFORMERS_CACHE", "MODELSCOPE_CACHE", "TIKTOKEN_CACHE_DIR", "PIP_CACHE_DIR"),
    *("UV_CACHE_DIR", "CCACHE_DIR", "SCCACHE_DIR"),
)
#: Caches of kernels whose default place is shared even with a private home.
_ALWAYS_MOVED = (
    *("CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH"),
    "NUMBA_CACHE_DIR",
)
#: Caches of kernels that follow the home, unless the user has set their variable.
_MOVED_IF_SET = (
    *("FLASHINFER_WORKSPACE_BASE", "DG_JIT_CACHE_DIR", "DG_CACHE_DIR"),
    *("CUPY_CACHE_DIR", "VLLM_CACHE_ROOT", "JAX_COMPILATION_CACHE_DIR", "HELION_CACHE_DIR"),
    *("WARP_CACHE_PATH", "AITER_JIT_DIR", "MIOPEN_CUSTOM_CACHE_DIR"),
)


@contextlib.contextmanager
def private_folders(caches: Path, share: Collection[Path]) -> Iterator[dict[str, str]]:
    """Lay the folders out under `caches`, and yield the variables that lead to them.

    `share` has further paths in the user's home that the env is to see.
    """
    home, temp = caches / "home", _temp(caches)
    _link_home(home, share)
    optional = (*_MOVED_IF_SET, *(name for t in TOOLCHAINS.values() for name in t.home_variables))
    moved = (*_ALWAYS_MOVED, *(name for name in optional if name in os.environ))
    for name in moved:
        (caches / name.lower()).mkdir(exist_ok=True)
    try:
        yield {
            **{name: str(caches / name.lower()) for name in moved},
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temp)),
            "HOME": str(home),
            "XDG_CACHE_HOME": str(home / ".cache"),
            USER_HOME: str(user_home()),
            MACHINE_TEMP: str(machine_temp()),
        }
    finally:
        with contextlib.suppress(OSError):  # A folder with files stays, for a warm rerun.
            temp.rmdir()


def downloads() -> list[Path]:
    """The folders of downloads, which all envs share."""
    named = [Path(value) for name in _DOWNLOAD_VARIABLES if (value := os.environ.get(name))]
    return [*named, *_download_links().values()]


def remove_temp(caches: Path) -> None:
    """Delete the env's temporary folder, which lies outside `caches`."""
    if temp := _existing_temp(caches):
        shutil.rmtree(temp, ignore_errors=True)


def _temp(caches: Path) -> Path:
    """The env's temporary folder. It is in the machine's, to keep socket paths under 108 bytes."""
    if temp := _existing_temp(caches):
        return temp
    caches.mkdir(parents=True, exist_ok=True)
    (caches / "tmp").unlink(missing_ok=True)
    temp = Path(tempfile.mkdtemp(prefix="kg-", dir=machine_temp()))
    (caches / "tmp").symlink_to(temp)
    return temp


def _existing_temp(caches: Path) -> Path | None:
    """The folder of an earlier run, unless it was deleted or another user has taken its name."""
    with contextlib.suppress(OSError):
        temp = (caches / "tmp").readlink()
        if temp.parent == machine_temp() and temp.lstat().st_uid == os.getuid():
            return temp
    return None


def _users_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def _download_links() -> dict[str, Path]:
    cached = {f".cache/{name}": _users_cache() / name for name in _CACHED_DOWNLOADS}
    in_home = (*_DOWNLOADS, *(name for each in TOOLCHAINS.values() for name in each.downloads))
    return cached | {name: Path.home() / name for name in in_home}


def _link_home(home: Path, share: Collection[Path]) -> None:
    """Link every entry of the user's home but the hidden folders that are not listed above."""
    real, links = Path.home(), _download_links()
    with contextlib.suppress(OSError):  # A container's user may have no home.
        for name in ("huggingface", "torch"):  # Else each env would download its own models.
            (_users_cache() / name).mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(OSError):
        for entry in real.iterdir():
            if not entry.name.startswith(".") or entry.name in _SETTINGS or entry.is_file():
                links[entry.name] = entry
    for path in (path.expanduser().absolute() for path in share):
        for base, inside in ((_users_cache(), ".cache"), (real, "")):
            if base in path.parents:
                links[str(inside / path.relative_to(base))] = path
                break
    (home / ".cache").mkdir(parents=True, exist_ok=True)
    _replace_links(home, {name: path for name, path in links.items() if os.path.lexists(path)})


def _replace_links(home: Path, links: dict[str, Path]) -> None:
    listing = home.with_name("home-links")
    for entry in listing.read_bytes().split(b"\0") if listing.exists() else ():
        if (old := home / os.fsdecode(entry)).is_symlink():
            old.unlink()
    made = []
    for name, target in sorted(links.items()):
        link = home / name
        if not link.parent.resolve().is_relative_to(home.resolve()):
            continue  # A folder around it is linked already.
        if os.path.lexists(link):  # The env's own copy, from before the user had or shared one.
            shutil.rmtree(link) if link.is_dir() and not link.is_symlink() else link.unlink()
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
        made.append(os.fsencode(name))
    listing.write_bytes(b"\0".join(made))
