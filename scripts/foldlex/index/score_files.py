"""Pair scores on disk: a pack for each tile, with the keys of the chains that it covers."""

import hashlib
import logging
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foldlex.align.matching import MATCH, Matches, swapped
from foldlex.encoder.encoding import Keys
from foldlex.io.packs import DamagedPack, Pack, write_pack
from foldlex.search.settings import Mode
from foldlex.workflow.digests import source_digest

log = logging.getLogger(__name__)

_NAME = re.compile(r"[0-9a-f]{16}-[a-z]+-(self|reference)-[0-9a-f]{16}\.pack")
_CODE = "search/candidates.py"  # Scores from other code than this and its imports are not used.


def score_files_in(folder: Path, prefix: str = "") -> list[Path]:
    return [path for path in sorted(folder.glob(f"{prefix}*.pack")) if _NAME.fullmatch(path.name)]


class ScoreFolder(NamedTuple):
    """The files of one kind of search that needs the pairs above a likeness of `least`.

    Each file states the likeness above which it holds every pair.
    """

    folder: Path
    prefix: str
    least: float

    @classmethod
    def of(cls, store: Path, model: str, mode: Mode, mirrored: bool, least: float) -> "ScoreFolder":
        return cls(store, f"{model}-{mode}-{'self' if mirrored else 'reference'}-", least)

    def path(self, rows: Keys, columns: Keys) -> Path:
        digest = hashlib.sha256(rows.tobytes() + b" " + columns.tobytes())
        return self.folder / f"{self.prefix}{digest.hexdigest()[:16]}.pack"

    def paths(self) -> list[Path]:
        return score_files_in(self.folder, self.prefix)

    def write(self, rows: Keys, columns: Keys, matches: Matches, diagonal: bool) -> None:
        """A diagonal tile has each pair one way round."""
        arrays = {"rows": rows, "columns": columns, "matches": matches.view(np.uint8)}
        facts = {"code": source_digest(_CODE), "least": self.least, "diagonal": diagonal}
        write_pack(self.path(rows, columns), arrays.items(), facts)

    def open(self, path: Path) -> Pack | None:
        """None for a file that is gone, damaged or from other code."""
        try:
            pack = Pack(path)
            if pack.facts.get("code") == source_digest(_CODE):
                pack.check_all()
                return pack
        except DamagedPack:
            if path.exists():
                log.warning("%s is damaged; comparing its chains again", path)
        return None

    def read(self, pack: Pack) -> Matches:
        stored = pack["matches"].view(MATCH)
        matches = stored.take(np.flatnonzero(stored["likeness"] > self.least))
        pack.release()
        return matches


def both_ways(matches: Matches) -> Matches:
    """For matches whose two sides are numbered alike."""
    others = np.flatnonzero(matches["chain"][:, 0] != matches["chain"][:, 1])
    return np.concatenate([matches, swapped(matches.take(others))])
