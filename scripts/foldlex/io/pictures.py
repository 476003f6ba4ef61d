"""Figures as files."""

from pathlib import Path

from matplotlib.figure import Figure

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def save_picture(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"{path}: a picture's name must end in {', '.join(PICTURE_SUFFIXES)}")
    with atomic_path(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=110)
