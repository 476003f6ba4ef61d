import gzip

import pytest

from foldlex.core.errors import InputError
from foldlex.io import text
from foldlex.io.text import read_text, text_lines
from structures.samples import write

SHORT = "id\tlabel\nd1a\tprotein kinase\nd1b\tprotein kinase\nd2c\tβ barrel\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_short_text_keeps_its_one_special_letter(tmp_path, encoding, pack):
    assert read_text(write(tmp_path / "t", pack(SHORT.encode(encoding)))) == SHORT


@pytest.mark.parametrize(
    "read", [read_text, lambda path: next(filter(str.strip, text_lines(path)))]
)
def test_a_gzip_bomb_is_refused(tmp_path, read):
    with pytest.raises(InputError, match="unpacks to over"):
        read(write(tmp_path / "t.gz", gzip.compress(b" " * 10**6) * 1000))


def test_a_huge_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LONGEST_LINE", 100)
    with pytest.raises(InputError, match="a line of over 100"):
        list(text_lines(write(tmp_path / "t", "short\n" + "A" * 200)))
