"""Make ``foldlex`` in a rule's command run this very package, installed or not.

The script envs/bin/foldlex does that. Its folder holds nothing else, so putting it on the PATH
changes no other command of a host workflow.
"""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from foldlex.core.caches import user_cache
from foldlex.workflow import PACKAGE, workflow_root


def provide_command(uses_conda: bool) -> None:
    """Set the environment that jobs inherit. Under conda they run conda's Python and libraries."""
    launcher = str(workflow_root() / "envs" / "bin")
    folders = os.get_exec_path()
    if folders[:1] != [launcher]:
        os.environ["PATH"] = os.pathsep.join([launcher, *folders])
    os.environ["FOLDLEX_PYTHON"] = "python" if uses_conda else sys.executable
    os.environ["FOLDLEX_PYTHONPATH"] = str(_link_folder() if uses_conda else PACKAGE.parent)


def link_package() -> None:
    """Make the folder in which conda's Python finds foldlex, without the libraries beside it."""
    _link_folder().mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (_link_folder() / "foldlex").symlink_to(PACKAGE.resolve())


def _link_folder() -> Path:
    return user_cache() / "foldlex" / hashlib.sha256(bytes(PACKAGE.resolve())).hexdigest()[:16]
