"""Small text files, in the encodings that editors and spreadsheets save."""

from pathlib import Path

from charset_normalizer import from_bytes

from foldlex.errors import InputError


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, without its byte order mark."""
    match = from_bytes(
        path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if match is None:
        raise InputError(f"{path} is not a text file; save it as UTF-8")
    return str(match).removeprefix("\ufeff")
