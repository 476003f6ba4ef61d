"""Ward's indexing beside local search, in time and in held-out accuracy.

    python benchmarks/alphabet.py LABELLED.parquet

The table has `id`, `fold`, `sequence` and `labels` (one TMbed label a residue). Indexings and
read-outs are learnt without the fold that they are judged on.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from threadpoolctl import threadpool_limits
from timing import timed_call

from foldlex.methods.ward import ward
from foldlex.sequences.alphabet.indexing import characterise, groups, in_order, local_search
from foldlex.sequences.alphabet.layout import LETTERS, lay_out, likeliest_layout
from foldlex.sequences.alphabet.readout import read_out
from foldlex.sequences.annotated_files import read_annotated
from foldlex.sequences.segments import cut_segments, protein_of


def by_ward(layout, symbols, characteristics="bounded-log-odds"):
    return ward(characterise(layout, characteristics)).labels(symbols)


METHODS = {
    "ward": by_ward,
    "ward, plain log-odds": lambda layout, symbols: by_ward(layout, symbols, "log-odds"),
    "polished": lambda layout, symbols: local_search(layout, symbols, 0, by_ward(layout, symbols)),
    "local search": local_search,
}


def timed(function, *arguments):
    """The result, and the mean CPU milliseconds of as many calls as fill 20 ms."""
    result, cost = timed_call(lambda: function(*arguments), 0.02)
    return result, 1000 * cost.cpu


def plain_read_out(train, test, indexing):
    """An independent check: scikit-learn's regression on one-hot positions, with no smoothing."""
    one_hot = np.eye(indexing.max() + 2)[np.append(indexing, indexing.max() + 1)]
    known, new = (one_hot[part.window].reshape(len(part.window), -1) for part in (train, test))
    model = LogisticRegression(C=0.1, class_weight="balanced", max_iter=500)
    return model.fit(known, train.positive).predict(new)


def compare(positives, negatives, fold_of):
    ids, sequences = zip(*positives, *negatives, strict=True)
    positive = np.arange(len(ids)) < len(positives)
    folds = np.array([fold_of[protein_of(name)] for name in ids])
    layouts = {layout.anchor: layout for layout in lay_out(sequences, positive)}
    results, encoding = defaultdict(list), []
    for held in (folds == fold for fold in np.unique(folds)):
        train = likeliest_layout([layout.take(~held) for layout in layouts.values()])
        test = layouts[train.anchor].take(held)
        texts = np.array(sequences)[~held].tolist()
        encoding.append(timed(lay_out, texts, train.positive, train.anchor)[1])
        found = {(LETTERS, "all letters"): (np.arange(LETTERS), np.nan)}
        for symbols in (2, 3):
            found |= {(symbols, name): timed(m, train, symbols) for name, m in METHODS.items()}
        calls = read_out(train, test, np.array([indexing for indexing, _ in found.values()])) > 0
        for (key, (indexing, milliseconds)), called in zip(found.items(), calls.T, strict=True):
            plain = plain_read_out(train, test, indexing)
            accuracies = [balanced_accuracy_score(test.positive, c) for c in (called, plain)]
            results[key].append([*accuracies, milliseconds])
    table = pd.DataFrame(
        {key: np.mean(rows, axis=0) for key, rows in results.items()},
        index=["accuracy", "plain read-out", "ms"],
    ).T.sort_index()
    table["last fold"] = [" | ".join(groups(in_order(found[key][0], train))) for key in table.index]
    print(table.iloc[:-1].round(3).to_string())
    print("all 20 letters:", *table.iloc[-1, :2].astype(float).round(3))
    shared = np.mean(encoding)
    for symbols in (2, 3):
        slow, fast = (table.loc[(symbols, name), "ms"] for name in ("local search", "ward"))
        print(
            f"{symbols} symbols: local search takes {slow / fast:.0f} times as long as Ward's,"
            f" or {(slow + shared) / (fast + shared):.0f} with the {shared:.1f} ms"
            " that both need to turn text into arrays"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    table = pd.read_parquet(parser.parse_args().data)
    with TemporaryDirectory() as folder:
        path = Path(folder, "labelled.3line")
        path.write_text("".join(f">{p.id}\n{p.sequence}\n{p.labels}\n" for p in table.itertuples()))
        proteins = list(read_annotated(path))
    for feature in ("transmembrane", "signal"):
        positives, negatives = cut_segments(proteins, feature)
        print(f"\n{feature}: {len(positives)} positives, {len(negatives)} negatives")
        with threadpool_limits(1):
            compare(positives, negatives, dict(zip(table["id"], table["fold"], strict=True)))


if __name__ == "__main__":
    main()
