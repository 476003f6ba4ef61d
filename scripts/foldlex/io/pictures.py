"""Figures as files, which name foldlex as their maker."""

import struct
from pathlib import Path
from typing import TYPE_CHECKING

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.io.outputs import check_replaceable, head_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
DPI = 110
_MAKER = "foldlex with Matplotlib"
_PNG_RESOLUTION = b"pHYs" + struct.pack(">I", round(DPI / 0.0254))  # In dots a metre.


def check_picture_path(path: Path) -> None:
    """Refuse a name that tells no format, before any work is spent on its picture."""
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"{path}: a picture's name must end in {', '.join(PICTURE_SUFFIXES)}")


def save_picture(figure: "Figure", path: Path) -> None:
    """Write `figure` as PNG, SVG or PDF, by the extension of `path`."""
    check_picture_path(path)
    check_replaceable(path, is_our_picture)
    file_format = path.suffix[1:].lower()
    metadata = {"Software" if file_format == "png" else "Creator": _MAKER}
    with atomic_path(path) as partial:
        figure.savefig(partial, format=file_format, dpi=DPI, metadata=metadata)


def is_our_picture(path: Path) -> bool:
    """Whether foldlex drew this PNG or SVG file.

    Release 0.1 did not sign its pictures. Those are known by their PNG's unusual resolution, and
    by always coming with an SVG or a table.
    """
    head = head_of(path)
    if _MAKER.encode() in head:
        return True
    png = path.with_suffix(".png")
    suffixes = (".svg", ".parquet", ".pq", ".tsv", ".tab", ".txt", ".csv")
    companions = [path.with_suffix(suffix) for suffix in suffixes]
    if path.name == "dendrogram.png":
        companions.append(path.with_name("accuracy.svg"))
    return (
        b"Matplotlib v" in head
        and png.is_file()
        and _PNG_RESOLUTION in head_of(png)
        and any(companion.exists() for companion in companions)
    )
