"""The results folder, which knows the files that are the workflow's to replace."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from foldlex.core.errors import InputError
from foldlex.io.atomic import PARTIAL, atomic_path
from foldlex.structures.listing import INDEX_MARKER, RESULTS_MARKER

WORK, LOGS, EARLIER = "work", "logs", "earlier"


def write_if_different(path: Path, text: str) -> None:
    """A file that keeps its time stamp causes no rerun."""
    content = text.encode(errors="backslashreplace")
    if not path.is_file() or path.read_bytes() != content:
        with atomic_path(path) as partial:
            partial.write_bytes(content)


def where_to_look(folder: Path) -> str:
    """The last words of a run."""
    page = folder.resolve() / "report.html"
    return f"The results are in {page.parent}" + f"\nOpen {page} in a browser" * page.is_file()


class ResultsFolder:
    """Locked for as long as this object lives; the system frees the lock of a killed run."""

    def __init__(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        self.path = path
        self._inputs = {file.resolve() for path in inputs for file in (path, path / INDEX_MARKER)}
        if path.resolve() in self._inputs:
            raise InputError(f"{path.resolve()} is an input; results need a folder of their own")
        path.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(path / f"{RESULTS_MARKER}.lock", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another run is using {path.resolve()}; wait for it to end") from None
        self._marker = path / RESULTS_MARKER  # It also keeps the folder from being read as input.
        try:
            record = json.loads(self._marker.read_bytes()) if self._marker.exists() else {}
            self._owned = {path / name for name in record.get("owned", ())}
            self._of_example = {path / name for name in record.get("of_example", ())}
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{self._marker} is damaged; use a new results folder") from error
        self._save()

    def check(self, outputs: Iterable[Path]) -> None:
        """Refuse an output that is an input, or someone else's file."""
        for path in outputs:
            if path.resolve() in self._inputs:
                problem = "is an input, and this run would replace it"
            elif path not in self._owned and path.exists():
                problem = "is not from an earlier run of this foldlex, and would be replaced"
            else:
                continue
            raise InputError(f"{path.absolute()} {problem}; move it or use another results folder")

    def claim(self, outputs: Iterable[Path], of_example: bool = False) -> None:
        """Take `outputs` for the workflow, before they are written."""
        outputs = set(outputs)
        self.check(outputs)
        self._owned |= outputs
        self._of_example = self._of_example | outputs if of_example else self._of_example - outputs
        self._save()

    def leftovers(self, wanted: Iterable[Path]) -> set[Path]:
        """What earlier runs wrote that is not `wanted`, and is not set aside yet."""
        unwanted = self._owned - set(wanted)
        return {path for path in unwanted if self._place(path) != EARLIER and self._is_ours(path)}

    def is_result(self, path: Path) -> bool:
        return self._place(path) not in (WORK, LOGS)

    def set_aside(self, paths: Iterable[Path]) -> list[Path]:
        """Move results to earlier/, and return them. Work files and the example's are deleted."""
        paths = sorted(filter(self._is_ours, paths))
        moved = [path for path in paths if self.is_result(path) and path not in self._of_example]
        self.claim(map(self._earlier, moved))
        for path in paths:
            if path in moved:
                self._earlier(path).parent.mkdir(parents=True, exist_ok=True)
                path.replace(self._earlier(path))
            elif path.name == INDEX_MARKER:
                from foldlex.index.build import remove_index

                remove_index(path.parent)
            else:
                path.unlink()
        self._give_up(paths)
        return moved

    def drop_replaced(self) -> None:
        """Delete what was set aside and has been made again, unless by the example."""
        remade = (path for path in self._owned - self._of_example if path.is_file())
        replaced = [path for path in map(self._earlier, remade) if self._is_ours(path)]
        for path in replaced:
            path.unlink()
        self._give_up(replaced)

    def sweep(self) -> None:
        """Delete the half-written files of a run that was killed, on whichever machine."""
        folders = {self.path / self._place(path) for path in self._owned}
        found = [path for folder in folders for path in folder.rglob(".*.partial")]
        for path in (*found, *self.path.glob(".*.partial")):
            if PARTIAL.fullmatch(path.name):
                path.unlink(missing_ok=True)

    def _is_ours(self, path: Path) -> bool:
        return path in self._owned and path.is_file() and path.resolve() not in self._inputs

    def _place(self, path: Path) -> str:
        return path.relative_to(self.path).parts[0]

    def _earlier(self, path: Path) -> Path:
        return self.path / EARLIER / path.relative_to(self.path)

    def _give_up(self, paths: list[Path]) -> None:
        self._owned -= set(paths)
        self._of_example -= set(paths)
        self._save()
        folders = {folder for path in paths for folder in path.relative_to(self.path).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):  # It holds something else.
                (self.path / folder).rmdir()

    def _save(self) -> None:
        record = {
            key: sorted(str(path.relative_to(self.path)) for path in paths)
            for key, paths in (("owned", self._owned), ("of_example", self._of_example))
        }
        write_if_different(self._marker, json.dumps(record, indent=1))
