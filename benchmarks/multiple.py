"""Multiple alignment beside FoldMason: accuracy, trees, and time on one thread.

    python benchmarks/multiple.py DATA [homstrad] [disturbed] [trees] [scale] [--split train]

DATA holds homstrad_families.parquet and scope95.parquet, and foldmason must be on PATH. Both
programs get the same PDB files of Cα atoms, from which FoldMason rebuilds the backbone.
"""

import argparse
import logging
import shutil
import tempfile
from io import StringIO
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from Bio import Phylo, SeqIO
from homstrad import FOREIGN, Family, disturbed, read_families
from timing import FOLDLEX, timed, timed_call

from foldlex import Structures, align_structures
from foldlex.structures.molecules import read_molecules
from foldlex.structures.superposed import write_superposed

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
COMMAND_EVERY = 8  # The command is timed on every so-manyth family.
LARGE_SUPERFAMILY = [f"c.2.1.{family}" for family in range(20)]  # The NAD(P)-binding domains.
SIZES = 100, 300, 1000


def write_files(structures: Structures, work: Path) -> Path:
    shutil.rmtree(work)
    molecules = read_molecules(structures, [[row] for row in range(len(structures))])
    for id_, molecule in zip(structures.ids, molecules, strict=True):
        write_superposed([molecule.moved(np.eye(3, 4), ["A"])], work / "in" / f"{id_}.pdb")
    return work / "in"


def foldmason(work: Path):
    """Its rows by id, its tree, and the cost."""
    words = "easy-msa", work / "in", work / "theirs", work / "tmp", "--threads", 1
    cost = timed("foldmason", *words, **ONE_THREAD)
    rows = {each.id: str(each.seq) for each in SeqIO.parse(work / "theirs_aa.fa", "fasta")}
    return rows, (work / "theirs.nw").read_text(), cost


def foldlex_command(work: Path):
    return timed(*FOLDLEX, "align", work / "in", "-o", work / "ours", "--threads", 1, **ONE_THREAD)


def accuracy(family: Family, rows: dict[str, str]) -> tuple[float, float]:
    """The share of the reference's pairs kept; pairs with a foreign residue, for each of those."""
    found = [np.flatnonzero(np.array(list(rows[id_])) != "-") for id_ in family.ids]
    assert list(map(len, found)) == list(map(len, family.columns))
    true = kept = foreign = 0
    for (a, in_a), (b, in_b) in combinations(zip(family.columns, found, strict=True), 2):
        true += np.count_nonzero(np.intersect1d(a, b) >= 0)
        _, i, j = np.intersect1d(in_a, in_b, return_indices=True)
        kept += np.count_nonzero((a[i] == b[j]) & (a[i] >= 0))
        foreign += np.count_nonzero((a[i] == FOREIGN) | (b[j] == FOREIGN))
    return kept / true, foreign / true


def homstrad(data: Path, split: str, work: Path):
    def ours():
        found = align_structures(work / "in", threads=1)
        found.write(work / "ours")
        return found.sequences

    results = []
    for number, family in enumerate(read_families(data, split, 4)):
        write_files(family.structures(), work)
        if number == 0:
            ours()  # Loads the kernels.
            shutil.rmtree(work / "ours")
        (rows, cost), (theirs, _, their_cost) = timed_call(ours), foldmason(work)
        command = np.nan if number % COMMAND_EVERY else foldlex_command(work).cpu
        kept = accuracy(family, rows)[0], accuracy(family, theirs)[0]
        results.append((*kept, cost.cpu, their_cost.cpu, command))
    kept, their_kept, seconds, their_seconds, command = np.transpose(results)
    print(f"{len(kept)} families; pairs kept {kept.mean():.4f}, FoldMason {their_kept.mean():.4f}")
    print(f"more in {np.sum(kept > their_kept)} families, fewer in {np.sum(kept < their_kept)}")
    print(f"CPU seconds for all: Python {seconds.sum():.1f}, FoldMason {their_seconds.sum():.1f}")
    same = their_seconds[::COMMAND_EVERY].mean()
    print(f"for one: the command {np.nanmean(command):.2f}, FoldMason {same:.2f}")


def disturbed_families(data: Path, split: str, work: Path):
    donors, rng, results = read_families(data, split, 2), np.random.default_rng(0), []
    for whole in read_families(data, split, 4):
        family = disturbed(whole, donors, rng)
        write_files(structures := family.structures(), work)
        both = align_structures(structures, threads=1).sequences, foldmason(work)[0]
        results.append([accuracy(family, rows) for rows in both])
    for name, (kept, foreign) in zip(("foldlex", "FoldMason"), np.mean(results, 0), strict=True):
        print(f"{name:10} disturbed: pairs kept {kept:.3f}, foreign pairs {foreign:.3f}")


def clade_share(newick: str, families: pd.Series) -> float:
    """The share of families that one branch parts from all others; `families` is by id."""
    clades = Phylo.read(StringIO(newick), "newick").find_clades()
    sides = {frozenset(leaf.name for leaf in clade.get_terminals()) for clade in clades}
    sides |= {frozenset(families.index) - side for side in sides}
    return np.mean([frozenset(ids) in sides for ids in families.groupby(families).groups.values()])


def scope_domains(data: Path, *condition) -> pd.DataFrame:
    """Those that meet a condition on a column and have a sequence, in a random order."""
    table = pd.read_parquet(data / "scope95.parquet", filters=[condition]).sample(
        frac=1, random_state=0
    )
    table["superfamily"] = table.sccs.str.rsplit(".", n=1).str[0]
    return table[~table.sequence.str.contains("XXXXX")]


def trees(data: Path, split: str, work: Path):
    """For each superfamily, two to four domains from each of three to five families."""
    table = scope_domains(data, "split", "==", split).query("not sccs.str.endswith('.0')")
    table = table[table.groupby("sccs").id.transform("size") > 1].groupby("sccs").head(4)
    shares = []
    for _, rows in table.groupby("superfamily"):
        if rows.sccs.nunique() >= 3:
            rows = rows[rows.sccs.isin(rows.sccs.unique()[:5])]
            rows = rows.assign(id=[f"m{n}" for n in range(len(rows))])
            folder = write_files(Structures.from_frame(rows[["id", "sequence", "ca"]]), work)
            both = align_structures(folder, threads=1).newick, foldmason(work)[1]
            shares.append([clade_share(tree, rows.set_index("id").sccs) for tree in both])
    ours, theirs = np.mean(shares, axis=0)
    print(
        f"{len(shares)} superfamilies; families that are a clade {ours:.3f}, FoldMason {theirs:.3f}"
    )


def scale(data: Path, _: str, work: Path):
    """The superfamily has 403 such domains, which come again with noise."""
    table, rng = scope_domains(data, "sccs", "in", LARGE_SUPERFAMILY), np.random.default_rng(0)
    for size in SIZES:
        rows = table.iloc[np.arange(size) % len(table)]
        ca = [each + rng.normal(0, 0.2, each.shape) for each in rows.ca]
        frame = pd.DataFrame(
            {"id": [f"m{n}" for n in range(size)], "sequence": rows.sequence.tolist(), "ca": ca}
        )
        write_files(Structures.from_frame(frame), work)
        print(f"{size:5} members: foldlex{foldlex_command(work)}; FoldMason{foldmason(work)[2]}")


PARTS = {"scale": scale, "homstrad": homstrad, "disturbed": disturbed_families, "trees": trees}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--split", default="test")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for part in given.parts:
        with tempfile.TemporaryDirectory() as work:
            PARTS[part](given.data, given.split, Path(work))


if __name__ == "__main__":
    main()
