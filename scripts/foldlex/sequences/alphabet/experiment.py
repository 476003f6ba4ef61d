"""An alphabet experiment from start to end: indexing, tree and evaluation."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from foldlex.core.amino_acids import AMINO_ACIDS
from foldlex.io.tables import table_of
from foldlex.methods.ward import Merges
from foldlex.sequences.alphabet.evaluation import (
    accuracy_of,
    accuracy_of_length,
    draw_folds,
    held_out_calls,
)
from foldlex.sequences.alphabet.indexing import (
    Indexings,
    characteristic_names,
    groups,
    learn_indexings,
    overlap,
    rewrite,
)
from foldlex.sequences.alphabet.layout import LETTERS, lay_out
from foldlex.sequences.alphabet.model import Alphabet
from foldlex.sequences.alphabet.patterns import motif
from foldlex.sequences.alphabet.sets import Sets, disjoint_sets
from foldlex.sequences.alphabet.settings import AlphabetSettings
from foldlex.sequences.alphabet.tables import KINDS
from foldlex.sequences.alphabet.tree import Tree, grow_tree, positive_share
from foldlex.sequences.fasta import Sequences, as_records

logger = logging.getLogger(__name__)

MAX_SET_SIZE = 10_000  # Beyond this, accuracy is known to 0.002 and the indexing has settled.

Row = dict[str, Any]


def learn_alphabet(
    positives: Sequences,
    negatives: Sequences,
    symbols: int | None = AlphabetSettings.symbols,
    *,
    threads: int | None = None,
    **options: Any,
) -> Alphabet:
    """Learn an indexing and a pattern tree that tell two sets apart, and cross-validate them.

    A set is a FASTA file's path, a list of sequences, `SeqRecord`s or (id, sequence) pairs, a
    mapping from id to sequence, or a data frame with `id` and `sequence`. `options` are those of
    ``foldlex alphabet``: `threshold`, `method`, `anchor`, `characteristics`, `depth` and `seed`.
    """
    settings = AlphabetSettings(symbols, **options)
    everything, left_out = disjoint_sets(
        as_records(positives, "positives"), as_records(negatives, "negatives")
    )
    sets = everything.sample(MAX_SET_SIZE, settings.seed)
    if len(sets.ids) < len(everything.ids):
        logger.info("Learning from at most %d sequences of each set, at random.", MAX_SET_SIZE)
    learnt = learn_indexings(lay_out(sets.sequences, sets.positive, settings.anchor), settings)
    layout, indexing = learnt.layout, learnt.chosen
    letters = groups(indexing)
    tree = grow_tree(rewrite(sets.sequences, indexing), layout, len(letters), settings.depth)

    names = characteristic_names(layout, settings.characteristics)
    shares = [layout.composition[sets.positive == p].mean(axis=0) for p in (True, False)]
    in_positives, in_negatives = (np.bincount(indexing, share) for share in shares)
    rows: dict[str, Iterable[Row]] = {
        "indexing": (
            {"residue": residue, "symbol": symbol}
            for residue, symbol in zip(AMINO_ACIDS, indexing.tolist(), strict=True)
        ),
        "symbols": (
            {
                "symbol": symbol,
                "residues": group,
                "in_positives": in_positives[symbol],
                "in_negatives": in_negatives[symbol],
            }
            for symbol, group in enumerate(letters)
        ),
        "characteristics": (
            {"residue": residue, **dict(zip(names, values, strict=True))}
            for residue, values in zip(AMINO_ACIDS, learnt.characteristics, strict=True)
        ),
        "merges": _merge_rows(learnt.merges),
        "tree": _tree_rows(tree, letters),
        "evaluation": _evaluation_rows(everything, sets, learnt, settings, threads),
        "left_out": (entry._asdict() for entry in left_out),
    }
    facts = {
        "settings": asdict(settings),
        "anchor": layout.anchor,
        "longest": int(layout.lengths.max()),
        "usual_length": int(np.sort(layout.lengths)[len(sets.ids) // 2]),
        "n_termini": _are_n_termini(sets),
        "length_accuracy": accuracy_of_length(layout),
    }
    return Alphabet({name: table_of(rows[name], KINDS[name]) for name in KINDS}, facts)


def _merge_rows(merges: Merges) -> Iterator[Row]:
    letters = list(AMINO_ACIDS)  # Of each group: the 20 leaves, then one for each merge.
    for step, ((a, b), cost) in enumerate(zip(*merges, strict=True), 1):
        letters.append("".join(sorted(letters[a] + letters[b])))
        yield {
            "step": step,
            "left": letters[a],
            "right": letters[b],
            "delta_e": cost,
            "symbols": LETTERS - step,
        }


def _tree_rows(tree: Tree, letters: list[str]) -> Iterator[Row]:
    for path, node in tree.items():
        row: Row = {"path": path, **node._asdict()}
        if node.pattern is None:
            row["prediction"] = "positive" if positive_share(tree, path) > 0.5 else "negative"
        else:
            row["motif"] = motif(node.pattern, letters)
            if node.within:
                end = "first" if node.within > 0 else "last"
                row["motif"] += f" in the {end} {abs(node.within)} residues"
        yield row


def _evaluation_rows(
    everything: Sets, sets: Sets, learnt: Indexings, settings: AlphabetSettings, threads: int | None
) -> list[Row]:
    """A row for Ward's indexing of every size, and one for the chosen indexing.

    If that is Ward's too, it takes the place of the other row of its size.
    """
    positives = everything.take(everything.positive).sequences
    negatives = everything.take(~everything.positive).sequences
    rows: list[Row] = []
    for indexing in (*learnt.ward, learnt.chosen):
        letters = groups(indexing)
        # Splitting a symbol never joins two strings, so Ward's overlap stays at 0 once there.
        apart = 0 < len(rows) < LETTERS and rows[-1]["overlap"] == 0
        rows.append(
            {
                "symbols": len(letters),
                "method": "ward",
                "chosen": False,
                "alphabet": " | ".join(letters),
                "overlap": 0 if apart else overlap(positives, negatives, indexing),
            }
        )
    rows[-1] |= {"method": settings.method, "chosen": True}
    folds = draw_folds(sets, settings.seed)
    if folds is None:
        logger.warning("No accuracy is given: holding out needs two proteins in each set.")
    else:
        *read_outs, tree = held_out_calls(sets, folds, settings, threads)
        for row, called in zip(rows, read_outs, strict=True):
            row |= accuracy_of(called, sets.positive)._asdict()
        rows[-1]["tree_accuracy"] = accuracy_of(tree, sets.positive).accuracy
    if settings.method == "ward":
        del rows[rows[-1]["symbols"] - 1]
    return sorted(rows, key=lambda row: row["symbols"])


def _are_n_termini(sets: Sets) -> bool:
    """Whether both sets mostly open with the initiator methionine, or are named as ``…/1-30``."""
    opens = np.array(
        [s[0] == "M" or "/1-" in name for name, s in zip(sets.ids, sets.sequences, strict=True)]
    )
    return bool(min(opens[sets.positive].mean(), opens[~sets.positive].mean()) > 0.7)
