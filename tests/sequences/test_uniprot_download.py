import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from foldlex import InputError
from foldlex.sequences.annotated_files import read_annotated
from foldlex.sequences.uniprot_download import download_uniprot

HEADER = "Entry\tSequence\tFragment\tSignal\tTM\tIntra\tTopo\n"
SECRETED = 'P00001\tMKLLAELLKD\t\tSIGNAL 1..4; /evidence="ECO:0000269"\t\t\t\n'
MEMBRANE = "P00002\tMKLLAELLKE\t\t\tTRANSMEM 3..8; TRANSMEM P00002-2:1..2\t\t\n"
NEXT = {"link": '<{}/uniprotkb/search?fields=accession,sequence&cursor=x>; rel="next"'}


@pytest.fixture
def server():
    """Answers each request with the next (status, headers, body) of `server.answers`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            status, headers, body = server.answers.pop(0)
            self.send_response(status)
            for name, value in {"Content-Length": str(len(body)), **headers}.items():
                self.send_header(name, value.format(server.url))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("repeated_header", [HEADER, ""])
def test_pages_are_followed_through_an_outage_and_a_redirect(server, tmp_path, repeated_header):
    server.answers = [
        (429, {}, ""),
        (200, {"x-total-results": "2", **NEXT}, HEADER + SECRETED),
        (503, {}, "<html>Service Unavailable</html>"),
        (303, {"Location": "/moved"}, ""),
        (200, {"x-total-results": "2"}, repeated_header + MEMBRANE),
    ]
    query, path = 'family:"a&b" #1 + 100%', tmp_path / "found.tsv"
    assert download_uniprot(query, path, server.url + "/") == 2
    assert parse_qs(urlsplit(server.asked[0]).query)["query"] == [query]
    assert server.asked[2] == "/uniprotkb/search?fields=accession,sequence&cursor=x"
    assert [protein.labels for protein in read_annotated(path)] == ["SSSS......", "..MMMMMM.."]


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([(400, {}, '{"messages": ["no such field"]}')], "refused the query 'q': no such field"),
        ([(404, {}, "<html></html>")], "404"),
        ([(200, {}, "<html>Maintenance</html>")], "did not answer with a table"),
        ([(200, {"x-total-results": "0"}, HEADER)], "finds no entries"),
        ([(200, {"x-total-results": "2"}, HEADER + SECRETED)], "announced 2 entries but sent 1"),
        ([(200, {"Content-Length": "9999"}, HEADER + SECRETED)], "failed"),
        ([(200, {"x-total-results": "200000", **NEXT}, HEADER + SECRETED)], "over the limit"),
        ([(200, NEXT, HEADER + SECRETED)] * 2, "lead back"),
    ],
)
def test_a_failed_download_names_the_cause_and_keeps_the_old_file(server, tmp_path, answers, cause):
    server.answers = list(answers)
    path = tmp_path / "found.tsv"
    path.write_text("earlier")
    with pytest.raises(InputError, match=cause):
        download_uniprot("q", path, server.url)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
