"""Neighbour preservation and time of the layout, beside whichever peers are installed.

    python benchmarks/layout.py INDEX LABELS [--where split=test]

Each method lays out the search profiles in the plane, in a fresh process on one thread, so its
time includes importing and, for UMAP, compiling. foldlex makes its 3-D layout in that time too.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from foldlex import open_index, read_labels
from foldlex.methods.neighbours import nearest_neighbours

UNITS = "X = X.astype('f4'); X /= np.linalg.norm(X, axis=1, keepdims=True)"
METHODS = {
    "foldlex": "from foldlex.methods.embedding import embed; Y = embed(X, 0, 1)[0]",
    "sklearn": f"{UNITS}; from sklearn.manifold import TSNE; Y = TSNE().fit_transform(X)",
    "openTSNE": f"{UNITS}; import openTSNE; Y = openTSNE.TSNE(random_state=0).fit(X)",
    "umap": f"{UNITS}; import umap; Y = umap.UMAP(random_state=0).fit_transform(X)",
}
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "NUMBA")}


def nearest(points, metric):
    return np.concatenate([x.targets for x in nearest_neighbours(points, None, 10, metric)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("labels")
    parser.add_argument("--where", action="append", default=[])
    given = parser.parse_args()
    index, labels = open_index(given.index), read_labels(given.labels)
    rows = labels.rows_of(index.structures.ids)
    meets = labels.meets(dict(pair.split("=") for pair in given.where))
    members = np.flatnonzero((rows >= 0) & meets[rows])
    profiles = index.encodings.whole_profiles(index.encoding_of[members])
    groups = labels.codes("superfamily")[rows[members]]
    wanted = nearest(profiles.astype(np.float32), "cosine")
    print(f"{len(members)} structures; by profile, {np.mean(groups[wanted[:, 0]] == groups):.3f}")
    print("method\tten nearest kept\tnearest of one superfamily\tcore-seconds")
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), profiles)
        for name in filter(find_spec, METHODS):
            code = f"import numpy as np; X = np.load('X.npy'); {METHODS[name]}; np.save('Y', Y)"
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(
                [sys.executable, "-c", code], cwd=folder, env=os.environ | ONE_THREAD, check=True
            )
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            found = nearest(np.load(Path(folder, "Y.npy")), "euclidean")
            kept = (found[:, :, None] == wanted[:, None]).any(axis=2).mean()
            print(
                f"{name}\t{kept:.3f}\t{np.mean(groups[found[:, 0]] == groups):.3f}\t{seconds:.1f}"
            )


if __name__ == "__main__":
    main()
