"""A place for compiled kernels and fonts where the home folder is read-only."""

import os
import stat
import sys
from pathlib import Path


def provide_kernel_cache() -> None:
    """Give numba a spare folder if both of its own, the package's and the user's, are read-only."""
    if "NUMBA_CACHE_DIR" in os.environ or _is_writable(Path(__file__).parent / "__pycache__"):
        return
    if not _is_writable(user_cache()):
        os.environ["NUMBA_CACHE_DIR"] = str(_spare_cache() / "numba")
        if numba := sys.modules.get("numba"):
            numba.config.reload_config()


def provide_user_cache() -> None:
    """Point `XDG_CACHE_HOME` and matplotlib at a spare folder if the home folder is read-only.

    Snakemake fails without a cache, and matplotlib would list the fonts anew for each picture.
    """
    if not _is_writable(user_cache()):
        os.environ["XDG_CACHE_HOME"] = str(_spare_cache())
    if not _is_writable(_in_home("XDG_CONFIG_HOME", ".config") / "matplotlib"):
        os.environ.setdefault("MPLCONFIGDIR", str(user_cache() / "matplotlib"))


def user_cache() -> Path:
    """The user's folder for caches, usually ~/.cache."""
    return _in_home("XDG_CACHE_HOME", ".cache")


def _in_home(variable: str, name: str) -> Path:
    # Unlike Path's, this expanduser allows a user without a home, as in a container.
    return Path("/", os.getenv(variable) or os.path.expanduser(f"~/{name}"))  # noqa: PTH111


def _is_writable(folder: Path) -> bool:
    """Whether `folder` can be written to, or made."""
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _spare_cache() -> Path:
    """A lasting temporary folder. It will hold code, so no other user may be able to write it."""
    import tempfile

    folder = Path(tempfile.gettempdir(), f"foldlex-cache-{os.getuid()}")
    if not folder.is_symlink() and not folder.exists():
        folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o22:
        return folder
    return Path(tempfile.mkdtemp(prefix="foldlex-cache-"))
