"""A loopback server that stands in for the four databases."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from foldlex.structures.download import fetcher
from foldlex.structures.download.settings import Services


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """A route is a list of answers, of which the last repeats; a callable gives one."""
        self.server.log.append(self.path)
        answers = self.server.routes.get(self.path, [(404, b"<html>Not Found</html>", {})])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        answer = answer() if callable(answer) else answer
        status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(fetcher, "PAUSE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.routes, server.log = {}, []
        url = f"http://127.0.0.1:{server.server_port}"
        server.services = Services(*(f"{url}/{name}" for name in Services._fields))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
