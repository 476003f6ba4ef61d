"""Run a small workflow's commands in forks of one process that has the libraries loaded.

A small job spends most of its time importing. Each still gets a process of its own, with the
arguments, streams, folder and environment of its ``foldlex`` call, which `job_client` hands over.
`workflow.deployment` starts the server.
"""

import gc
import importlib
import marshal
import os
import select
import signal
import socket
import socketserver
import sys

from threadpoolctl import threadpool_limits

from foldlex.cli import main

# What the jobs of any run on structures import. The rest is left to the job that needs it.
PRELOADED = (
    *("foldlex.cli.commands.index", "foldlex.cli.commands.lff_steps", "foldlex.cli.outputs"),
    *("foldlex.index.build", "foldlex.search.search", "foldlex.lff.distances"),
    *("foldlex.report.figures", "foldlex.workflow.config", "foldlex.workflow.steps"),
    *("filelock", "pyarrow.parquet", "scipy.sparse"),
)


class _Job(socketserver.StreamRequestHandler):
    """One command, in a fork of the server. The answer is its exit status, as a byte."""

    def handle(self) -> None:
        _, streams, _, _ = socket.recv_fds(self.request, 1, 3)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        sys.argv[1:], folder, environment = marshal.load(self.rfile)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        status = _run_command()
        sys.stdout.flush()
        sys.stderr.flush()
        self.wfile.write(bytes([status]))


def _run_command() -> int:
    if (threads := int(os.getenv("OMP_NUM_THREADS", "1"))) > 1:
        threadpool_limits(threads)
    try:
        main()
    except SystemExit as end:
        return int(end.code or 0)
    except Exception:
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


def _preload() -> None:
    import numpy as np

    from foldlex.encoder.model import load_model
    from foldlex.structures.windows.distances import distance_matrix

    for name in PRELOADED:
        importlib.import_module(name)
    model = load_model()
    _ = model.id, model.scoring_id  # They are cached.
    distance_matrix(np.zeros((1, 3), np.float32))  # A first kernel starts numba's runtime.


def _serve(descriptor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends the server without a word.
    gc.disable()
    try:
        _preload()
    except Exception:  # Jobs then start on their own, and only those that meet the fault fail.
        return
    gc.freeze()  # A collection in a job would copy every page that holds an object.
    gc.enable()
    with _Server("", _Job, bind_and_activate=False) as server:
        server.socket = socket.socket(fileno=descriptor)
        while sys.stdin not in select.select([sys.stdin, server], [], [])[0]:
            server.handle_request()


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    """Forks for each job."""


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
