"""Proteins of known topology, for training and for measuring a model."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.io.tables import PARQUET_SUFFIXES, read_parquet
from foldlex.sequences import uniprot
from foldlex.sequences.annotated import (
    HELIX,
    LABEL_OF,
    LIPOPROTEIN,
    SEC,
    SIGNAL,
    SOLUBLE,
    STRAND,
    UNCERTAIN,
    AnnotatedProtein,
)
from foldlex.sequences.annotated_files import SIGNAL_TYPE_OF, read_annotated
from foldlex.sequences.fasta import checked_records

FOLDS = 4
_NO_FOLD = -(2**31)  # Only while files are being read.
ANCHOR_START = 60  # A first helix that starts by this residue is an N-terminal anchor.
_SIGNAL_REACH = 35  # A helix that starts before this could be an unnoticed signal peptide.
# How much more a protein counts where experiment, not prediction, tells whether it has these.
_PROOF_WEIGHTS = {HELIX: 8.0, SIGNAL: 2.0}
_WORD, _MIN_SHARED = 7, 4
_COLUMNS = ["id", "sequence", "labels", "features", "features_known", "fold", "cluster", "kingdom"]


class Labelled(NamedTuple):
    """A protein and what is known of it. None stands for "not known"."""

    id: str
    sequence: str
    # S signal peptide, M helix, B strand, I inside, O outside, . either side, U unknown.
    labels: str
    fold: int
    has_signal: bool | None = None
    has_helix: bool | None = None
    signal_type: str | None = None
    transit: bool = False
    eukaryote: bool | None = None
    cluster: str = ""  # Homologues in one file share it, and together count as one protein.
    file: str = ""
    unproven: str = ""  # As in `AnnotatedProtein`.

    @property
    def helices(self) -> list[tuple[int, int]]:
        """The 0-based start and the stop of each helix."""
        return helix_spans(self.labels)

    @property
    def signal_end(self) -> int:
        """The length of the signal peptide, or 0."""
        return len(self.labels) - len(self.labels.lstrip(SIGNAL))

    @property
    def barrel(self) -> bool:
        """Whether it has membrane strands."""
        return STRAND in self.labels

    @property
    def anchored(self) -> bool:
        """Whether it has a helix near the N-terminus, and no signal peptide."""
        return self.has_signal is False and HELIX in self.labels[:ANCHOR_START]

    def weight(self, label: str) -> float:
        """How much it counts as evidence about HELIX or SIGNAL labels: 1, or more if proven."""
        return 1.0 if label in self.unproven else _PROOF_WEIGHTS[label]


def helix_spans(labels: str) -> list[tuple[int, int]]:
    """The 0-based start and the stop of each run of helix labels."""
    return [run.span() for run in re.finditer(f"{HELIX}+", labels)]


def read_labelled(*paths: PathLike) -> list[Labelled]:
    """The proteins of three-line files, UniProt files, or Parquet tables of labels or features.

    Without a `fold` column, each cluster is put in a fold by a hash of its name. Without a
    `cluster` column either, clusters are found by `group_homologues`. A sequence that occurs
    twice is in the fold that it had first.
    """
    proteins: list[Labelled] = []
    for path in map(Path, paths):
        is_table = path.suffix.lower() in PARQUET_SUFFIXES
        read = _from_table(path) if is_table else map(_labelled, read_annotated(path))
        proteins += [protein._replace(file=path.name) for protein in read]
    ungrouped = [k for k, p in enumerate(proteins) if p.fold == _NO_FOLD and not p.cluster]
    leaders = group_homologues([proteins[k].sequence for k in ungrouped])
    for k, leader in zip(ungrouped, leaders, strict=True):
        proteins[k] = proteins[k]._replace(cluster=proteins[ungrouped[leader]].id)
    folds: dict[str, int] = {}
    for k, protein in enumerate(proteins):
        cluster = protein.cluster or protein.id
        fold = zlib.crc32(cluster.encode()) % FOLDS if protein.fold == _NO_FOLD else protein.fold
        proteins[k] = protein._replace(
            cluster=cluster, fold=folds.setdefault(protein.sequence, fold)
        )
    return proteins


def group_homologues(sequences: Sequence[str]) -> list[int]:
    """For each sequence, the number of the longest one in its cluster.

    From the longest down, each joins the cluster with which it shares the most words of _WORD
    residues, if they are more than chance gives. A word is kept for one cluster, so the time is
    linear.
    """
    leaders = list(range(len(sequences)))
    holders: dict[str, int] = {}
    for k in sorted(leaders, key=lambda k: -len(sequences[k])):
        sequence = sequences[k]
        words = {sequence[at : at + _WORD] for at in range(len(sequence) - _WORD + 1)}
        varied = sorted(word for word in words if len(set(word)) > 3)
        shared = Counter(holders[word] for word in varied if word in holders)
        for leader, count in shared.most_common(1):
            if count >= max(_MIN_SHARED, len(varied) / 100):
                leaders[k] = leader
        holders.update(dict.fromkeys(varied, leaders[k]))
    return leaders


def from_labels(name: str, sequence: str, labels: str) -> Labelled:
    """A protein whose labels are all that is known of it."""
    has_signal = None if labels[0] == UNCERTAIN else labels[0] == SIGNAL
    has_helix = HELIX in labels if labels.strip(SIGNAL + UNCERTAIN) else None
    return Labelled(name, sequence, labels, _NO_FOLD, has_signal, has_helix)


def _labelled(protein: AnnotatedProtein) -> Labelled:
    labels = list(protein.labels)
    helix_ends = {end for label, _, end in protein.regions if label == HELIX}
    for label, start, _ in protein.regions:
        if label == HELIX and start - 1 in helix_ends:  # Helices that touch stay two.
            labels[start - 1] = SOLUBLE
    known = from_labels(protein.id, protein.sequence, "".join(labels))
    return known._replace(
        signal_type=protein.signal_type, transit=protein.transit, unproven=protein.unproven
    )


def _from_table(path: Path) -> Iterator[Labelled]:
    table = read_parquet(path, _COLUMNS)
    columns = set(table.column_names)
    if not ({"id", "sequence"} <= columns and columns & {"labels", "features"}):
        raise InputError(f"{path} needs the columns id, sequence, and labels or features")
    if any(table[name].null_count for name in columns - {"kingdom"}):
        raise InputError(f"{path} has empty cells")
    rows = table.to_pylist()
    records = checked_records(((str(row["id"]), str(row["sequence"])) for row in rows), str(path))
    for row, (name, sequence) in zip(rows, records, strict=True):
        parse = _from_label_row if "labels" in row else _from_feature_row
        protein = parse(name, sequence, row, path)
        eukaryote = row["kingdom"] == "Eukaryota" if row.get("kingdom") else None
        if protein.has_signal and protein.signal_type is None:
            protein = protein._replace(signal_type=_type_by_kingdom(protein, row.get("kingdom")))
        yield protein._replace(
            fold=row.get("fold", _NO_FOLD),
            cluster=str(row.get("cluster", "")),
            eukaryote=eukaryote,
        )


def _type_by_kingdom(protein: Labelled, kingdom: str | None) -> str | None:
    """A bacterium's signal peptide that is cut before a cysteine is a lipoprotein's."""
    if kingdom == "Bacteria" and protein.sequence[protein.signal_end :].startswith("C"):
        return LIPOPROTEIN
    return SEC if kingdom == "Eukaryota" else None


def _from_label_row(name: str, sequence: str, row: dict[str, Any], path: Path) -> Labelled:
    letters = str(row["labels"])
    if len(letters) != len(sequence) or not set(letters) <= set(LABEL_OF):
        raise InputError(f"{path}: {name!r} needs one of S, M, B, I, O, . or U a residue")
    protein = from_labels(name, sequence, letters.translate(str.maketrans(LABEL_OF)))
    return protein._replace(signal_type=SIGNAL_TYPE_OF.get(letters[0]))


def _from_feature_row(name: str, sequence: str, row: dict[str, Any], path: Path) -> Labelled:
    """A feature is absent only if its type is in `features_known`, where that column exists."""
    try:
        features = [_feature(**feature) for feature in row["features"]]
    except (TypeError, ValueError) as error:
        raise InputError(f"{path}: each feature of {name!r} needs a type, start and end") from error
    features += [loop for feature in features for loop in _loop_before(feature)]
    known = {*row.get("features_known", ["SIGNAL", "TRANSMEM"]), *(f.key for f in features)}
    entry = uniprot.Entry(name, sequence, features, fragment=False)
    protein = _labelled(uniprot.annotate_entry(entry, path))
    if "TRANSMEM" not in known:
        labels = (SIGNAL * protein.signal_end).ljust(len(sequence), UNCERTAIN)
        protein = protein._replace(labels=labels, has_helix=None)
    if "SIGNAL" not in known and not any("signal-anchor" in f.text.lower() for f in features):
        doubtful = [stop for start, stop in protein.helices if start < _SIGNAL_REACH]
        reach = min(max([_SIGNAL_REACH, *doubtful]), len(sequence))
        labels = UNCERTAIN * reach + protein.labels[reach:]
        has_helix = None if doubtful and HELIX not in labels else protein.has_helix
        protein = protein._replace(labels=labels, has_signal=None, has_helix=has_helix)
    return protein


def _feature(
    type: str,
    start: float | None,
    end: float | None,
    note: str | None = None,
    evidence: str | None = None,
    **_: Any,
) -> uniprot.Feature:
    first, last = (None if at is None else int(at) for at in (start, end))
    exact = None not in (first, last) and "[inexact]" not in (note or "")
    return uniprot.Feature(type, first, last, exact, None, f"{note or ''} {evidence or ''}")


def _loop_before(helix: uniprot.Feature) -> Iterator[uniprot.Feature]:
    """The last residues of the loop whose side a note such as ``n_side=inside`` states."""
    side = re.search("n_side=(inside|outside)", helix.text)
    if side and helix.start and helix.start > 1:
        name = "cytoplasmic" if side[1] == "inside" else "extracellular"
        yield uniprot.Feature(
            "TOPO_DOM", max(helix.start - 6, 1), helix.start - 1, True, None, name
        )
