"""Make ``foldlex`` in a rule's command run this very package, installed or not.

The script envs/bin/foldlex does that. Its folder holds nothing else, so putting it on the PATH
changes no other command of a host workflow. In a small run, it hands the command to
`cli.job_server`.
"""

import atexit
import hashlib
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from foldlex.core.caches import user_cache
from foldlex.workflow import PACKAGE, workflow_root

# Snakemake sets these for each job, but a library reads them only as it is loaded.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
MAX_ADDRESS_BYTES = 107  # Linux's limit on the path of a socket.


def provide_command(uses_conda: bool) -> None:
    """Set the environment that jobs inherit. Under conda they run conda's Python and libraries."""
    launcher = str(workflow_root() / "envs" / "bin")
    folders = os.get_exec_path()
    if folders[:1] != [launcher]:
        os.environ["PATH"] = os.pathsep.join([launcher, *folders])
    os.environ["FOLDLEX_PYTHON"] = "python" if uses_conda else sys.executable
    os.environ["FOLDLEX_PYTHONPATH"] = str(_link_folder() if uses_conda else PACKAGE.parent)


def use_job_server() -> None:
    """Have the jobs of this process run in forks of the server."""
    if address := start_job_server():
        os.environ["FOLDLEX_JOB_SERVER"] = address


@cache
def start_job_server() -> str | None:
    """Start one that ends with this process. Returns its socket's path, if it can have one."""
    if sys.platform != "linux":  # Elsewhere it is not safe to fork with these libraries loaded.
        return None
    folder = tempfile.TemporaryDirectory(prefix="foldlex-")  # No other user can enter it.
    atexit.register(folder.cleanup)
    address = str(Path(folder.name, "jobs"))
    if len(os.fsencode(address)) > MAX_ADDRESS_BYTES:
        return None
    search_path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.getenv("PYTHONPATH")]))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()  # Jobs queue here until the server is ready.
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "foldlex.cli.job_server", str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | dict.fromkeys(THREAD_VARIABLES, "1") | {"PYTHONPATH": search_path},
        )
    atexit.register(server.communicate)  # Closing its input stops it, as our death would.
    return address


def link_package() -> None:
    """Make the folder in which conda's Python finds foldlex, without the libraries beside it."""
    _link_folder().mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (_link_folder() / "foldlex").symlink_to(PACKAGE.resolve())


def _link_folder() -> Path:
    return user_cache() / "foldlex" / hashlib.sha256(bytes(PACKAGE.resolve())).hexdigest()[:16]
