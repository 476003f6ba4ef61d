"""Join what the stages left out into one table."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path

from foldlex.io.tables import read_parquet, write_table
from foldlex.structures.schema import SKIPPED, skipped_table
from foldlex.structures.skips import Skip, count_causes, other_files

log = logging.getLogger(__name__)


def gather_skipped(tables: Iterable[Path], output: Path, others: Path | None = None) -> None:
    """Each table has `id`, `cause`, `detail` and perhaps `file`; `others` lists paths in JSON."""
    skips: list[Skip] = []
    told: set[tuple] = set()  # Several stages may leave a chain out for one cause.
    for path in tables:
        rows = read_parquet(path).to_pylist()
        own = (Skip(row["id"], row.get("file"), row["cause"], row["detail"]) for row in rows)
        new = [skip for skip in own if skip[:3] not in told]
        told.update(skip[:3] for skip in new)
        skips += new
    if others:
        skips += other_files(json.loads(others.read_bytes()))
    write_table(skipped_table(skips), output, SKIPPED)
    if skips:
        log.warning("Skipped in all: %s; see %s", count_causes(skips), output.absolute())
