"""``foldlex`` in a small run: hand the command to `job_server`, and end as it does.

Each job starts this as a script, so it imports as little as it can.
"""

import marshal
import os
import signal
import socket
import sys


def main() -> int:
    """Returns the command's exit status, or 1 if its process died."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command gets Ctrl-C too, and is awaited.
    request = sys.argv[1:], os.getcwd(), dict(os.environ)  # noqa: PTH109 (pathlib is slow to load)
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(os.environ["FOLDLEX_JOB_SERVER"])
            socket.send_fds(server, [b"\0"], [0, 1, 2])
            server.sendall(marshal.dumps(request))
            status = server.recv(1)
        except OSError as error:
            print(f"The process that starts the jobs is gone: {error}", file=sys.stderr)
            return 1
    return status[0] if status else 1


if __name__ == "__main__":
    sys.exit(main())
