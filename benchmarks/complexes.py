"""Complexes beside US-align and Foldseek's multimer search.

    python benchmarks/complexes.py ASSEMBLIES.parquet WORK --half test

The table has a row for each chain, with `structure`, `chain`, `sequence` and `ca`. `USalign` must
be on PATH, and `foldseek` too for `--foldseek`. US-align is too slow for every pair, so it judges
a sample that foldlex has no say in: assemblies with their neighbours by sequence and by shape,
and random pairs of small ones. Its answers are kept in WORK.
"""

import hashlib
import subprocess
import tempfile
from pathlib import Path

import click
import gemmi
import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from timing import FOLDLEX, timed

ALIKE, UNLIKE, TOLERANCE = 0.6, 0.5, 0.05
CHEAP_RESIDUES = 600  # US-align takes about a second for two assemblies of this size.
NEARLY_IDENTICAL = 0.3  # The distance of sequences that share 70% of their words.
MAX_CHAINS = 12  # It takes minutes for two of 24 chains.
SMALL_RESIDUES, SMALL_PAIRS = 200, 1000
MAX_SHAPE_RESIDUES = 1000
REDUCED = str.maketrans("LVIMCAGSTPFYWEDNQKRH", "LLLLCAGSSPFFFEEEEKKH")


def half_of(entry):
    return ("tune", "test")[hashlib.sha256(entry.encode()).digest()[0] % 2]


def write_files(chains, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in chains.groupby("structure"):
        if (path := folder / f"{name}.pdb").exists():
            continue
        lines = []
        for chain, row in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", rows.itertuples(), strict=False):
            residues = zip(row.sequence, row.ca.reshape(-1, 3), strict=True)
            for number, (letter, (x, y, z)) in enumerate(residues, 1):
                residue = gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA) or "UNK"
                lines.append(
                    f"ATOM  {len(lines) + 1:5}  CA  {residue} {chain}{number:4}    "
                    f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00           C"
                )
            lines.append("TER")
        path.write_text("\n".join([*lines, "END", ""]))


def sequence_distances(assemblies):
    """One less the cosine of the sets of 7-letter words, in an alphabet of ten letters."""
    numbers, cells = {}, []
    for row, rows in enumerate(assemblies):
        texts = {sequence.translate(REDUCED) for sequence in rows.sequence}
        words = {text[i : i + 7] for text in texts for i in range(len(text) - 6)}
        cells += [(row, numbers.setdefault(word, len(numbers))) for word in sorted(words)]
    sets = csr_array((np.ones(len(cells)), np.transpose(cells)))
    shared = (sets @ sets.T).toarray()
    return 1 - shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal()))


def shape_distances(assemblies):
    """Between histograms of Cα distances: by separation along a chain, and across chains."""
    separations = [2, 3, 4, 5, 8, 13, 20, 30, 45, 70, 100, 150, 220, 9000, 10**6]
    distances = [0, 5.7, 7, 9, 11, 14, 18, 23, 30, 38, 48, 60, 80, 500]
    histograms = []
    for rows in assemblies:
        ca = np.concatenate(rows.ca.tolist()).reshape(-1, 3)
        place = np.concatenate([np.arange(len(s)) + 10**4 * n for n, s in enumerate(rows.sequence)])
        ca, place = ca[:MAX_SHAPE_RESIDUES], place[:MAX_SHAPE_RESIDUES]
        counts = np.histogram2d(pdist(place[:, None]), pdist(ca), [separations, distances])[0]
        histograms.append((counts.ravel() / len(ca)) ** 0.25)
    return squareform(pdist(histograms))


def sample_pairs(chains):
    """Pairs that may be alike, each with the reason why it was drawn.

    Nearly identical sequences are too easy, and so are left out. Of each assembly's nearest
    neighbours the nearer half is kept, and large pairs are thinned in proportion to what US-align
    would spend on them. Small assemblies are cheap, and are often alike without being related.
    """
    names, assemblies = zip(*chains.groupby("structure"), strict=True)
    lengths = np.array([rows.sequence.str.len().sum() for rows in assemblies])
    by_sequence = sequence_distances(assemblies)
    ratios = lengths[:, None] / lengths
    possible = (np.minimum(ratios, 1 / ratios) >= ALIKE) & (by_sequence > NEARLY_IDENTICAL)
    random, pairs = np.random.default_rng(0), {}
    for kind, distances in (("sequence", by_sequence), ("shape", shape_distances(assemblies))):
        distances = np.where(possible, distances, np.inf)
        nearest, distance = distances.argmin(axis=1), distances.min(axis=1)
        affordable = random.random(len(names)) < (CHEAP_RESIDUES / lengths) ** 1.5
        for query in np.flatnonzero(affordable & (distance < np.median(distance))):
            pairs.setdefault(tuple(sorted((names[query], names[nearest[query]]))), kind)
    counts = chains.structure.value_counts()
    pairs = {pair: kind for pair, kind in pairs.items() if counts[list(pair)].max() <= MAX_CHAINS}
    is_small = lengths <= SMALL_RESIDUES
    small = np.argwhere(np.triu(possible & is_small & is_small[:, None]))
    for a, b in np.random.default_rng(0).permutation(small)[:SMALL_PAIRS]:
        pairs.setdefault((names[a], names[b]), "small")
    return pairs


def usalign(pairs, folder, cache):
    """US-align's two TM-scores for each pair, by the first's length and by the second's."""
    lines = cache.read_text().splitlines() if cache.exists() else []
    known = {(a, b): (float(x), float(y)) for a, b, x, y in map(str.split, lines)}
    for a, b in pairs:
        if (a, b) not in known:
            files = folder / f"{a}.pdb", folder / f"{b}.pdb"
            command = ["USalign", *files, "-mm", "1", "-ter", "0", "-outfmt", "2"]
            output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            row = next(line for line in output.splitlines() if not line.startswith("#"))
            known[a, b] = tuple(map(float, row.split("\t")[2:4]))
            with cache.open("a") as file:
                print(a, b, *known[a, b], file=file)
    return {pair: known[pair] for pair in pairs}


def some_assemblies(pairs, count):
    """Those of some pairs of neighbours, drawn at random."""
    neighbours, names = [pair for pair, kind in pairs.items() if kind != "small"], set()
    for n in np.random.default_rng(0).permutation(len(neighbours)):
        if len(names) < count:
            names.update(neighbours[n])
    return names


def run_foldlex(folder, work, threads):
    """The cost of a search of all against all, and the TM-scores of each pair that it lists."""
    search = *FOLDLEX, "search", "--complexes", "--threads", threads, "-o", work / "hits.tsv"
    timed(*search, min(folder.iterdir()))  # Compile the kernels.
    cost, hits = timed(*search, folder), pd.read_csv(work / "hits.tsv", sep="\t", dtype=str)
    return cost, hits[["query", "target", "qtm", "ttm"]]


def run_foldseek(folder, work, threads):
    with tempfile.TemporaryDirectory() as scratch:
        words = "easy-multimersearch", folder, folder, work / "foldseek", scratch
        cost = timed("foldseek", *words, "--threads", threads)
    hits = pd.read_csv(work / "foldseek_report", sep="\t", header=None, dtype=str)[[0, 1, 4, 5]]
    return cost, hits.set_axis(["query", "target", "qtm", "ttm"], axis=1)


def scores_of(hits, pairs):
    """(pairs, 2) the best TM-scores that `hits` has for each pair, in either direction, or 0."""
    best = {}
    for query, target, qtm, ttm in hits.itertuples(index=False):
        for pair, scores in (((query, target), (qtm, ttm)), ((target, query), (ttm, qtm))):
            best[pair] = max(best.get(pair, (0, 0)), tuple(map(float, scores)))
    return np.array([best.get(pair, (0, 0)) for pair in pairs])


def report(name, found, truth, kinds):
    is_alike, is_unlike = truth.min(axis=1) >= ALIKE, truth.min(axis=1) < UNLIKE
    is_listed, is_close = found.any(axis=1), (found >= truth - TOLERANCE).all(axis=1)
    for kind in ("all", *dict.fromkeys(kinds)):
        chosen = (kinds == kind) | (kind == "all")
        alike, unlike = is_alike & chosen, is_unlike & chosen
        print(
            f"{name:9}{kind:9} of {alike.sum():3} alike: {is_listed[alike].sum():3} listed, "
            f"{is_close[alike].sum():3} within {TOLERANCE}; of {unlike.sum():4} unlike: "
            f"{(found[unlike].min(axis=1) >= ALIKE).sum()} lifted"
        )


@click.command(help=__doc__)
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--half", type=click.Choice(["tune", "test"]), default="test")
@click.option("--foldseek", is_flag=True)
@click.option("--assemblies", type=int, help="Search only about so many, since Foldseek is slow.")
@click.option("--threads", default=1)
def main(table, work, half, foldseek, assemblies, threads):
    chains = pd.read_parquet(table)
    chains = chains[chains.structure.map(half_of) == half]
    pairs, folder = sample_pairs(chains), work / half
    if assemblies:
        names, folder = some_assemblies(pairs, assemblies), work / f"{half}{assemblies}"
        chains = chains[chains.structure.isin(names)]
        pairs = {pair: kind for pair, kind in pairs.items() if names.issuperset(pair)}
    write_files(chains, folder)
    truth = np.array(list(usalign(pairs, folder, work / f"usalign_{half}.txt").values()))
    print(f"{chains.structure.nunique()} assemblies, {len(chains)} chains, {len(pairs)} pairs")
    for name, run in {"foldlex": run_foldlex, "foldseek": run_foldseek}.items():
        if name == "foldlex" or foldseek:
            cost, hits = run(folder, work, threads)
            is_alike = hits[["qtm", "ttm"]].astype(float).min(axis=1) >= ALIKE
            alike = hits[is_alike & (hits["query"] != hits.target)]
            count = len(set(map(frozenset, zip(alike["query"], alike.target, strict=True))))
            print(f"{name:9}{cost}; {count} pairs reach {ALIKE} by both lengths")
            report(name, scores_of(hits, pairs), truth, np.array(list(pairs.values())))


if __name__ == "__main__":
    main()
