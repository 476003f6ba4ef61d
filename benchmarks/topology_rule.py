"""The Ward indexing and pattern tree that tell signal peptides from anchors, and their accuracy.

    python benchmarks/topology_rule.py LABELLED.parquet

The table is one that `foldlex train-topology` takes, with `fold` and `cluster`. The accuracy is
that command's measure `signal_or_anchor`, cross-validated over the same folds.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from foldlex import learn_alphabet, read_labelled
from foldlex.sequences.segments import DEFAULT_LENGTHS
from foldlex.sequences.topology.training.measures import is_signal_or_anchor


def learn(starts, symbols):
    one_each = starts.drop_duplicates(["cluster", "signal"])
    positives, negatives = one_each[one_each["signal"]], one_each[~one_each["signal"]]
    return learn_alphabet(positives, negatives, symbols, anchor="start", threads=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--symbols", type=int, default=3)
    given = parser.parse_args()
    length = DEFAULT_LENGTHS["signal_or_anchor"]
    starts = pd.DataFrame(
        [
            (
                protein.id,
                protein.sequence[:length],
                protein.has_signal,
                protein.fold,
                protein.cluster,
            )
            for protein in read_labelled(given.table)
            if is_signal_or_anchor(protein)
        ],
        columns=["id", "sequence", "signal", "fold", "cluster"],
    )
    called = pd.Series(False, starts.index)
    for fold, held_out in starts.groupby("fold"):
        alphabet = learn(starts[starts["fold"] != fold], given.symbols)
        answers = alphabet.apply(held_out, "whole")["prediction"]
        called[held_out.index] = answers.to_numpy() == "positive"
    weights = 1 / starts.groupby("cluster")["id"].transform("size")
    accuracy = balanced_accuracy_score(starts["signal"], called, sample_weight=weights)
    print(learn(starts, given.symbols))
    print(f"Cross-validated balanced accuracy: {accuracy:.3f}")


if __name__ == "__main__":
    main()
