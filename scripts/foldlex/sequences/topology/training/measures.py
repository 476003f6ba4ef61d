"""How well predictions agree with known topologies. docs/topology.md defines the measures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from foldlex.core.types import Float64s, PathLike
from foldlex.io.tables import TableKind, table_of, write_table
from foldlex.sequences.annotated import INSIDE, LIPOPROTEIN, OUTSIDE, SEC, SIGNAL, TAT, UNCERTAIN
from foldlex.sequences.fasta import Record
from foldlex.sequences.segments import DEFAULT_LENGTHS
from foldlex.sequences.topology.formats import label_lines
from foldlex.sequences.topology.prediction import Model, predict_batches
from foldlex.sequences.topology.training.labelled import Labelled, helix_spans

MEASURES = TableKind(
    "topology measures",
    pa.schema(
        {"measure": pa.string(), "value": pa.float64(), "proteins": pa.int64(), "file": pa.string()}
    ),
)
FOLD_MEASURES = TableKind(
    "topology measures by fold", MEASURES.schema.append(pa.field("fold", pa.string()))
)
MIN_OVERLAP = 5

_CORRELATIONS = ("membrane_mcc", "signal_mcc", "signal_mcc_known_terminus")
_SHARES = (
    *("all_helices", "sides", "cleavage", "anchors", "anchors_as_signals", "signal_and_helices"),
    *(SEC, LIPOPROTEIN, "lipoprotein_site", TAT, "eukaryotes_as_bacterial", "transits_as_signals"),
    *("barrels", "false_barrels", "sec_proven", "signal_and_helices_proven"),
)
_CALIBRATIONS = ("p_signal_error", "p_helix_error", "p_cleavage_error")


class Prediction(NamedTuple):
    """What a model says of one protein. None stands for what it does not tell."""

    labels: str
    signal_type: str | None = None
    barrel: bool | None = None
    p_signal: float | None = None
    p_helix: float | None = None
    p_cleavage: float | None = None


def evaluate_topology(
    proteins: Sequence[Labelled], model: Model = None, *, output: PathLike | None = None
) -> pa.Table:
    """The measures of a model on labelled proteins, which are also written to `output`."""
    measures = measure(proteins, predictions(proteins, model))
    if output:
        write_table(measures, Path(output), MEASURES)
    return measures


def predictions(proteins: Sequence[Labelled], model: Model) -> list[Prediction]:
    """The model's answer for each of `proteins`."""
    answers: list[Prediction] = []
    for batch in predict_batches((Record(p.id, p.sequence) for p in proteins), model):
        found = batch.topologies
        columns = (found.signal_types, batch.barrels, found.p_signal, found.p_helix)
        answers += map(Prediction, label_lines(batch), *columns, batch.p_cleavage)
    return answers


def measure(known: Sequence[Labelled], predicted: Sequence[Prediction]) -> pa.Table:
    """A row for each measure and file. Within a measure, each cluster counts as one protein."""
    cases = defaultdict(list)
    for truth, guess in zip(known, predicted, strict=True):
        for name, outcome, claim in _cases(truth, guess):
            cases[truth.file, name].append((truth.cluster, outcome, claim))
    rows = []
    for file in dict.fromkeys(protein.file for protein in known):
        for name in (*_CORRELATIONS, *_SHARES, "signal_or_anchor", *_CALIBRATIONS):
            sizes = Counter(cluster for cluster, _, _ in cases[file, name])
            weighted = [(*pair, 1 / sizes[cluster]) for cluster, *pair in cases[file, name]]
            value = _value(name, *np.array(weighted, float).T) if weighted else None
            rows.append({"measure": name, "value": value, "proteins": len(sizes), "file": file})
    return table_of(rows, MEASURES)


def is_signal_or_anchor(protein: Labelled) -> bool:
    """Whether the segments of the feature ``signal_or_anchor`` would include its N-terminus."""
    length = DEFAULT_LENGTHS["signal_or_anchor"]
    early_helix = any((start + 1 + stop) / 2 <= length for start, stop in protein.helices)
    return bool(protein.has_signal) or (protein.has_signal is False and early_helix)


def _cases(truth: Labelled, guess: Prediction) -> Iterator[tuple[str, bool, float]]:
    """Each measure that counts this protein, with the outcome and what was claimed of it.

    A share needs no claim.
    """
    signal_end = truth._replace(labels=guess.labels).signal_end
    true_helices, all_found = truth.helices, helix_spans(guess.labels)
    found = [(a, b) for a, b in all_found if 2 * truth.labels.count(UNCERTAIN, a, b) <= b - a]
    right_helices = len(true_helices) == len(found) and all(
        min(b, d) - max(a, c) >= MIN_OVERLAP
        for (a, b), (c, d) in zip(true_helices, found, strict=True)
    )
    right_site = signal_end == truth.signal_end

    if truth.has_helix is not None:
        yield "membrane_mcc", truth.has_helix, bool(found)
        if guess.p_helix is not None:
            yield "p_helix_error", truth.has_helix, guess.p_helix
    yield "signal_mcc", truth.signal_end > 0, signal_end > 0
    if truth.has_signal is not None:
        yield "signal_mcc_known_terminus", truth.has_signal, signal_end > 0
        if guess.p_signal is not None:
            yield "p_signal_error", truth.has_signal, guess.p_signal
    if truth.has_signal and signal_end and guess.p_cleavage is not None:
        yield "p_cleavage_error", right_site, guess.p_cleavage

    if is_signal_or_anchor(truth):
        yield "signal_or_anchor", bool(truth.has_signal), signal_end > 0

    shares = {}
    if true_helices:
        shares["all_helices"] = right_helices
        pairs = zip(truth.labels, guess.labels, strict=True)
        if right_helices and (sided := [a == b for a, b in pairs if {a, b} <= {INSIDE, OUTSIDE}]):
            shares["sides"] = 2 * sum(sided) > len(sided)
    if truth.anchored and len(true_helices) == 1:
        shares["anchors"] = right_helices and len(all_found) == 1 and not signal_end
        shares["anchors_as_signals"] = signal_end > 0
    if truth.has_signal:
        shares["cleavage"] = right_site
        if true_helices:
            shares["signal_and_helices"] = signal_end > 0 and len(all_found) == len(true_helices)
        if truth.signal_type:
            shares[truth.signal_type] = guess.signal_type == truth.signal_type
        if truth.signal_type == LIPOPROTEIN:
            shares["lipoprotein_site"] = right_site
        if truth.eukaryote:
            shares["eukaryotes_as_bacterial"] = guess.signal_type in (LIPOPROTEIN, TAT)
        if SIGNAL not in truth.unproven:
            shares |= {f"{n}_proven": shares[n] for n in (SEC, "signal_and_helices") if n in shares}
    if truth.transit:
        shares["transits_as_signals"] = signal_end > 0
    if guess.barrel is not None and truth.has_helix is not None:
        shares["barrels" if truth.barrel else "false_barrels"] = guess.barrel
    yield from ((name, outcome, 0.0) for name, outcome in shares.items())


def _value(name: str, outcomes: Float64s, claims: Float64s, weights: Float64s) -> float | None:
    if name in _SHARES:
        return float(np.average(outcomes, weights=weights))
    if name in _CALIBRATIONS:  # The expected calibration error, over ten bins of equal width.
        gaps = np.bincount((claims * 10).astype(int).clip(max=9), weights * (outcomes - claims))
        return float(abs(gaps).sum() / weights.sum())
    if not outcomes.std():  # The other measures need both classes.
        return None
    if name == "signal_or_anchor":  # The balanced accuracy.
        right = outcomes == claims
        return float(
            np.mean([np.average(right, weights=weights * (outcomes == k)) for k in (0, 1)])
        )
    (true, both), (_, guessed) = np.cov(outcomes, claims, aweights=weights)
    return float(both / np.sqrt(true * guessed)) if claims.std() else 0.0
