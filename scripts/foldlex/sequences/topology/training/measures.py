"""How well predicted labels agree with known ones."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from foldlex.io.rows import table_of
from foldlex.io.tables import TableKind
from foldlex.sequences.fasta import Record
from foldlex.sequences.topology.formats import label_lines
from foldlex.sequences.topology.prediction import Model, predict_batches
from foldlex.sequences.topology.training.labelled import Labelled

MEASURES = TableKind(
    "topology measures",
    pa.schema({"measure": pa.string(), "value": pa.float64(), "proteins": pa.int64()}),
)
LEAST_OVERLAP = 5


def predicted_labels(proteins: Sequence[Labelled], model: Model) -> list[str]:
    batches = predict_batches((Record(p.id, p.sequence) for p in proteins), model)
    return [labels for batch in batches for labels in label_lines(batch)]


def measure(known: Sequence[Labelled], predicted: Sequence[str]) -> pa.Table:
    """The measures of docs/topology.md, for a line of predicted labels for each protein.

    A predicted helix that lies mostly on unknown residues is ignored.
    """
    pairs: dict[str, list[tuple[bool, bool]]] = {
        name: [] for name in ("membrane_mcc", "signal_mcc", "signal_mcc_known_terminus")
    }
    rights: dict[str, list[bool]] = {name: [] for name in ("all_helices", "sides", "cleavage")}
    for truth, labels in zip(known, predicted, strict=True):
        guess = truth._replace(labels=labels)
        helices = [(a, b) for a, b in guess.helices if 2 * truth.labels.count("U", a, b) <= b - a]
        pairs["membrane_mcc"].append((bool(truth.helices), bool(helices)))
        signals = (truth.signal_end > 0, guess.signal_end > 0)
        pairs["signal_mcc"].append(signals)
        if truth.labels[0] != "U":
            pairs["signal_mcc_known_terminus"].append(signals)
        if truth.signal_end:
            rights["cleavage"].append(guess.signal_end == truth.signal_end)
        if truth.helices:
            rights["all_helices"].append(_all_overlap(truth.helices, helices))
            sided = [
                a == b for a, b in zip(truth.labels, labels, strict=True) if {a, b} <= {"I", "O"}
            ]
            if rights["all_helices"][-1] and sided:
                rights["sides"].append(2 * sum(sided) > len(sided))
    rows = [(name, _matthews(values), len(values)) for name, values in pairs.items()]
    rows += [
        (name, sum(hits) / len(hits) if hits else None, len(hits)) for name, hits in rights.items()
    ]
    return table_of((dict(zip(MEASURES.schema.names, row, strict=True)) for row in rows), MEASURES)


def _all_overlap(true: list[tuple[int, int]], found: list[tuple[int, int]]) -> bool:
    return len(true) == len(found) and all(
        min(b, d) - max(a, c) >= LEAST_OVERLAP for (a, b), (c, d) in zip(true, found, strict=True)
    )


def _matthews(pairs: list[tuple[bool, bool]]) -> float | None:
    """None where the truth has one class only; 0 where the prediction has."""
    truth, guess = np.array(pairs, float).reshape(-1, 2).T
    if len(set(truth)) < 2:
        return None
    return float(np.corrcoef(truth, guess)[0, 1]) if guess.std() else 0.0
