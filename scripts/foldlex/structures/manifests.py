"""Manifests: the lists of input files that the workflow's jobs read, whole or in parts."""

import json
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from foldlex.core.errors import InputError
from foldlex.structures.listing import InputFile, Kind

BYTES_PER_SHARE = 256_000_000  # A larger plain tar archive is shared among parts.


def manifest_text(files: Iterable[InputFile]) -> str:
    """JSON that changes whenever one of `files` does."""
    return json.dumps(list(files))


def files_from_json(rows: list[list]) -> list[InputFile]:
    """The files of a manifest that has been parsed as JSON."""
    return [InputFile(path, relative, Kind(kind), *rest) for path, relative, kind, *rest in rows]


def read_manifest(path: Path) -> list[InputFile]:
    """The files that a manifest lists."""
    try:
        return files_from_json(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a manifest of input files, or is damaged") from error


def split_files(files: Iterable[InputFile], count: int) -> list[list[InputFile]]:
    """Divide `files` into `count` parts. Which part has a file depends on that file alone.

    Tables are in none: reading one is as quick as reading a part.
    """
    parts: list[list[InputFile]] = [[] for _ in range(count)]
    for file in files:
        if file.kind is not Kind.TABLE:
            first = zlib.crc32(os.fsencode(file.path))
            shares = _shares(file, count)
            for share in range(shares):
                parts[(first + share) % count].append(file._replace(share=share, shares=shares))
    return parts


def _shares(file: InputFile, parts: int) -> int:
    # Each reader of a compressed archive would have to unpack all that comes before its share.
    is_seekable = file.kind is Kind.FOLDCOMP or file.path.lower().endswith(".tar")
    if file.size <= BYTES_PER_SHARE or not is_seekable:
        return 1
    return min(parts, -(-file.size // BYTES_PER_SHARE))
