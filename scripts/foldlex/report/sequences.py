"""The alphabets of a run, and each protein's topology."""

import base64
import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from foldlex.core.ragged import offsets_of
from foldlex.io.columns import is_valid, numbers_of
from foldlex.report.columns import Column, Ids
from foldlex.results.run import Run
from foldlex.sequences.alphabet.dendrogram import COLOURS, dendrogram_svg
from foldlex.sequences.alphabet.indexing import SYMBOLS
from foldlex.sequences.fasta import read_descriptions
from foldlex.sequences.topology.inputs import holds_structures

MAX_PROTEINS, MAX_DESCRIPTION = 100_000, 300
TOPOLOGIES = {
    "NO_HELIX": "no helix",
    "SP+NO_HELIX": "signal, no helix",
    "TM": "membrane helices",
    "SP+TM": "signal and helices",
}
SIGNAL_KINDS = {"sec": "Sec", "lipoprotein": "lipoprotein", "tat": "Tat"}
_UNIPROT_FIELDS = re.compile(r" (OS|OX|PE|SV)=.*?(?= [A-Z]{2}=|$)")  # The gene's name stays.
_TITLES = {
    "alphabet": "Positives against negatives",
    "alphabet_transmembrane": "Transmembrane segments",
    "alphabet_signal": "Signal peptides",
    "alphabet_signal_or_anchor": "Signal peptides against anchors",
}


def ward_tables(run: Run, name: str) -> dict[str, pa.Table]:
    """The tables that the dendrogram of the alphabet `name` is drawn from."""
    return {table: run.read(f"{name}/{table}") for table in ("merges", "indexing")}


def alphabet_data(run: Run, name: str) -> dict[str, Any]:
    """What the page shows of the alphabet `name`."""
    evaluation = run.read(f"{name}/evaluation").to_pylist()
    symbols = run.read(f"{name}/symbols").to_pylist()
    for row in symbols:
        row |= {"name": SYMBOLS[row["symbol"]], "colour": COLOURS[row["symbol"] % len(COLOURS)]}
    return {
        "title": _TITLES.get(name, name),
        "dendrogram": base64.b64encode(dendrogram_svg(ward_tables(run, name)).encode()).decode(),
        "symbols": symbols,
        "nodes": {row["path"]: row for row in run.read(f"{name}/tree").to_pylist()},
        "chosen": next(row for row in evaluation if row["chosen"]),
        "curve": [row for row in evaluation if row["accuracy"] is not None],
    }


def topology_classes(run: Run) -> Column:
    """Each protein's class in words, which also tell barrels and the kind of a signal peptide."""
    summary = run.read("topology.summary", ["class", "signal_type", "barrel"])
    columns = (_optional(summary, name) for name in ("class", "signal_type", "barrel"))
    return Column.of_text("class", "Class", "", list(map(_class_name, *columns)))


def _class_name(name: str, signal_type: str | None, barrel: bool | None) -> str:
    if barrel:
        return "β-barrel"
    words = TOPOLOGIES.get(name, name)
    return f"{SIGNAL_KINDS[signal_type]} {words}" if signal_type in SIGNAL_KINDS else words


def _optional(summary: pa.Table, name: str) -> list[Any]:
    """A column that the summaries of foldlex 0.1 lack."""
    return summary[name].to_pylist() if name in summary.column_names else [None] * len(summary)


def topology_data(run: Run) -> dict[str, Any]:
    """What the page shows of the topologies.

    Protein ``p`` has the regions from ``offsets[p]`` up to ``offsets[p + 1]``.
    """
    whole, classes = run.read("topology.summary"), topology_classes(run)
    summary = whole[:MAX_PROTEINS]
    regions, ids = (
        run.read("topology", ["id", "type", "end", "confidence"]),
        Ids(summary["id"].to_pylist()),
    )
    types, protein = Ids(regions["type"].unique().to_pylist()), ids.rows_of(regions["id"])
    rows = np.argsort(protein, kind="stable")[np.count_nonzero(protein < 0) :]
    return {
        "ids": ids.names,
        "classes": classes.values,
        "total": whole.num_rows,
        "membrane": int(np.count_nonzero(numbers_of(whole["helices"]))),
        "secreted": whole.num_rows - whole["signal_end"].null_count,
        "signalKinds": _signal_kinds(whole),
        "residues": int(numbers_of(whole["length"]).sum()),
        "descriptions": _descriptions(run, ids.names),
        "pSignal": numbers_of(summary["p_signal"]),
        "pHelix": numbers_of(summary["p_helix"]),
        "hasSignal": is_valid(summary["signal_end"]),
        "signalNames": SIGNAL_KINDS,
        "signalTypes": _optional(summary, "signal_type"),
        "barrels": _optional(summary, "barrel"),
        "codes": classes.codes[:MAX_PROTEINS],
        "helices": numbers_of(summary["helices"]),
        "lengths": numbers_of(summary["length"]),
        "offsets": offsets_of(np.bincount(protein[rows], minlength=len(ids))),
        "types": types.names,
        "type": types.rows_of(regions["type"])[rows],
        "end": numbers_of(regions["end"])[rows],
        "confidence": numbers_of(regions["confidence"])[rows],
    }


def _signal_kinds(summary: pa.Table) -> str:
    """How many signal peptides there are of each kind, as in "570 Sec, 28 Tat"."""
    counts = Counter(_optional(summary, "signal_type"))
    return ", ".join(
        f"{counts[kind]:,} {name}" for kind, name in SIGNAL_KINDS.items() if counts[kind]
    )


def _descriptions(run: Run, ids: list[str]) -> list[str]:
    """From the run's FASTA files, if they are still there."""
    found: dict[str, str] = {}
    for path in run.files("sequences"):
        if path.is_file() and not holds_structures(path):
            found |= read_descriptions(path)
    return [_UNIPROT_FIELDS.sub("", found.get(id_, "")[:MAX_DESCRIPTION]) for id_ in ids]
