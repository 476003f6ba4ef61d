"""The results folder, which knows the files that are the workflow's to replace."""

import json
from collections.abc import Iterable
from pathlib import Path

from foldlex.errors import InputError
from foldlex.files.atomic import atomic_path
from foldlex.structures.listing import INDEX_MARKER, RESULTS_MARKER


def write_if_different(path: Path, text: str) -> None:
    """A file that keeps its time stamp causes no rerun."""
    content = text.encode(errors="backslashreplace")
    if not path.is_file() or path.read_bytes() != content:
        with atomic_path(path) as partial:
            partial.write_bytes(content)


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._marker = path / RESULTS_MARKER  # It also keeps the folder from being read as input.
        try:
            record = json.loads(self._marker.read_bytes()) if self._marker.exists() else {}
        except ValueError as error:
            raise InputError(f"{self._marker} is damaged; use a new results folder") from error
        self._owned = set(record.get("owned", ()))
        self._of_example = set(record.get("of_example", ()))

    def claim(self, outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
        """Take `outputs` for the workflow, unless one is an input or someone else's file."""
        read = {path.resolve() for path in inputs}
        if self.path.resolve() in read:
            raise InputError(
                f"{self.path.resolve()} is an input; results need a folder of their own"
            )
        for path in outputs:
            name = str(path.relative_to(self.path))
            if path.resolve() in read:
                problem = "is an input, and this run would replace it"
            elif name not in self._owned and path.exists():
                problem = "is not from an earlier run, and this run would replace it"
            else:
                self._owned.add(name)
                continue
            raise InputError(f"{path.absolute()} {problem}; move it or use another results folder")
        self._save()

    def note_example(self, outputs: Iterable[Path]) -> None:
        self._of_example |= {str(path.relative_to(self.path)) for path in outputs}
        self._save()

    def clear_example(self, inputs: Iterable[Path]) -> None:
        """Remove what the example made, so that it cannot pass for the user's own results."""
        read = {path.resolve() for path in inputs}
        for path in (self.path / name for name in self._of_example):
            if path.name == INDEX_MARKER and path.is_file():
                from foldlex.search.index import remove_index

                if path.parent.resolve() not in read:
                    remove_index(path.parent)
            elif path.is_file() and path.resolve() not in read:
                path.unlink()
        self._of_example.clear()
        self._save()

    def _save(self) -> None:
        record = {"owned": sorted(self._owned), "of_example": sorted(self._of_example)}
        write_if_different(self._marker, json.dumps(record, indent=1))
