"""A loopback server that stands in for the four databases."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from foldlex.structures.download import fetcher
from foldlex.structures.download.sets import describe_set
from foldlex.structures.download.settings import Services
from structures.samples import tar_bytes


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


@pytest.fixture
def scope(server, example_folder, tmp_path, monkeypatch):
    """The server, with three of the example's chains as scope40, and an empty user's cache."""
    members = {"d2hhbb_": "2hhb_B", "d1azzb_": "1azz_B", "d1m60a_": "1m60_A"}
    labels = {
        "d2hhbb_": "a.1.1.2",
        "d1azzb_": "b.47.1.0",
        "d1m60a_": "a.3.1.1",
        "d9zzza_": "a.9.1.1",
    }
    names = {"a.1": "Globin-like", "a.1.1": "Globin-like", "a.1.1.2": "Globins", "b.47.1.0": "auto"}
    kinds = {1: "cf", 2: "sf", 3: "fa"}
    texts = {
        sid: gzip.decompress((example_folder / "files" / f"{id_}.pdb.gz").read_bytes()).decode()
        for sid, id_ in members.items()
    }
    paths = describe_set("scope40")
    files = {
        paths.archive: tar_bytes([(f"pdbstyle/{sid}.ent", text) for sid, text in texts.items()]),
        paths.classification: "".join(
            f"{sid}\t{sid[1:5]}\tA:\t{code}\t1\tcl=1\n" for sid, code in labels.items()
        ).encode(),
        paths.names: "".join(
            f"1\t{kinds[code.count('.')]}\t{code}\t-\t{name}\n" for code, name in names.items()
        ).encode(),
    }
    server.routes |= {f"/scope/{path}": [body] for path, body in files.items()}
    monkeypatch.setenv("FOLDLEX_SCOPE_URL", server.services.scope)
    monkeypatch.setenv("FOLDLEX_CATH_URL", server.services.cath)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("FOLDLEX_CACHE", raising=False)
    return server
