"""``foldlex`` in a small run: hand the command to `job_server`, and end as it does.

Each job starts this as a script, so it imports as little as it can.
"""

import _socket  # The module socket would double the time of this whole script.
import marshal
import os
import sys


def main() -> int:
    """Returns the command's exit status, or 1 if its process died."""
    request = sys.argv[1:], os.getcwd(), dict(os.environ)  # noqa: PTH109 (pathlib is slow to load)
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
    server = _socket.socket(_socket.AF_UNIX)
    try:
        server.connect(os.environ["FOLDLEX_JOB_SERVER"])
        server.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        server.sendall(marshal.dumps(request))
        status = server.recv(1)
    except OSError:  # The server is gone, and has not taken the command.
        import signal

        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(sys.executable, [sys.executable, "-P", "-m", "foldlex", *sys.argv[1:]])
    return status[0] if status else 1


if __name__ == "__main__":
    sys.exit(main())
