"""How often is pLDDT taken for B-factors, and B-factors for pLDDT, in files that do not say?

python benchmarks/plddt.py ARCHIVE [--models TABLE] [--fit]

ARCHIVE is a tar of full-atom PDB files, in the folders predicted/ and experimental/. TABLE has the
`ca` and `plddt` of further predictions. The example's chains serve as further experiments. Headers
and names are never used. About half of each set is for --fit and for choosing thresholds, and the
figures are for the rest. The archive's predictions are divided by protein.
"""

import tarfile
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import click
import gemmi
import numpy as np
import pandas as pd

from foldlex.structures.chains import Origin
from foldlex.structures.confidence import Evidence, profile_features
from foldlex.structures.formats import chains_from_bytes

EXAMPLE = Path(__file__).parents[1] / "resources" / "structures" / "files"
CRYO_EM = ("6zu5", "7cfn", "7ddo")
FRAGMENTS = (30, 45, 45, 80)
PREDICTED = ("ColabFold", "other predictions")


def residues_of(text):
    """The ATOM lines of the first model, by residue."""
    residues = defaultdict(list)
    for line in text.partition("ENDMDL")[0].splitlines():
        if line.startswith("ATOM"):
            residues[line[21:27]].append(line[:66].ljust(66))
    return [lines for lines in residues.values() if any(x[12:16] == " CA " for x in lines)]


def trace_residues(ca, plddt):
    return [
        [f"ATOM      1  CA  ALA A{n:4d}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00{value:6.2f}"]
        for n, ((x, y, z), value) in enumerate(zip(ca.reshape(-1, 3), plddt, strict=True), 1)
    ]


def load(archive, models):
    """Each chain's set, whether it is for training, and its residues."""

    def half(key):
        return zlib.crc32(key.encode()) % 2 == 0

    with tarfile.open(archive) as tar:
        texts = {m.name: tar.extractfile(m).read().decode() for m in tar if m.isfile()}
    chains = {name: residues_of(texts[name]) for name in sorted(texts)}
    proteins = sorted({len(chain) for name, chain in chains.items() if "predicted/" in name})
    for name, chain in chains.items():
        if "predicted/" in name:
            is_training = proteins.index(len(chain)) in (0, 3, 5)
            yield "ColabFold", is_training, chain
        else:
            yield "experimental", half(Path(name).name), chain
    for path in sorted(EXAMPLE.iterdir()):
        structure = gemmi.read_structure(str(path))
        structure.shorten_chain_names()
        chain = residues_of(structure.make_pdb_string())
        if path.name.startswith(CRYO_EM):
            yield "example, cryo-EM", half(path.name), chain
        else:
            yield "example, X-ray and NMR", half(path.name[:4]), chain
    if models:
        for row in pd.read_parquet(models).itertuples():
            yield "other predictions", half(row.id), trace_residues(row.ca, row.plddt)


def pieces(chain, random):
    """The whole chain and some fragments, each as numbered and numbered anew."""
    starts = [(random.integers(len(chain) - n + 1), n) for n in FRAGMENTS if n < len(chain)]
    for extent, piece in [("whole", chain), *(("fragments", chain[s : s + n]) for s, n in starts)]:
        yield extent, piece
        first = 1 if piece[0][0][22:26] != "   1" else random.integers(2, 500)
        numbered = enumerate(piece, first)
        yield extent, [[f"{x[:22]}{n:4d} {x[27:]}" for x in lines] for n, lines in numbered]


def with_values(piece, change):
    return [[f"{x[:60]}{change(float(x[60:66])):6.2f}" for x in lines] for lines in piece]


def alpha_carbons(piece):
    return [[x for x in lines if x[12:16] == " CA "][:1] for lines in piece]


def grouped(piece):
    """With its Cα's value for every atom, as refinement at low resolution often leaves it."""
    values = (lines[0][60:66] for lines in alpha_carbons(piece))
    return [[x[:60] + value for x in lines] for lines, value in zip(piece, values, strict=True)]


def shaken(piece, random):
    """With neither ideal geometry nor AlphaFold's order of atoms, as another program leaves it."""

    def shake(line):
        xyz = [float(line[at : at + 8]) + random.normal(0, 0.01) for at in (30, 38, 46)]
        return "{}{:8.3f}{:8.3f}{:8.3f}{}".format(line[:30], *xyz, line[54:])

    def rank(line):
        return {"N": 0, "CA": 1, "C": 2, "O": 3}.get(line[12:16].strip(), 4)

    return [sorted(map(shake, lines), key=rank) for lines in piece]


def converted(piece):
    """As prepared for molecular replacement: trimmed to pLDDT 70, with B-factors for pLDDT."""
    kept = [lines for lines in piece if float(lines[0][60:66]) >= 70]
    return with_values(kept, lambda x: 8 * np.pi**2 / 3 * (1.5 * np.exp(4 * (0.7 - x / 100))) ** 2)


def forms(kind, piece, random):
    """Each form's name, whether it holds pLDDT, and its residues."""
    is_plddt = kind in PREDICTED
    if kind != "other predictions":
        yield "all atoms", is_plddt, piece
    yield "Cα only", is_plddt, alpha_carbons(piece)
    if kind == "experimental":
        yield "one value a residue", False, grouped(piece)
    if kind == "ColabFold":
        yield "pLDDT from 0 to 1", True, with_values(piece, lambda x: x / 100)
        yield "geometry not ideal", True, shaken(piece, random)
    if is_plddt and len(trimmed := converted(piece)) >= 30:
        yield "pLDDT turned into B-factors", False, trimmed


def read(piece):
    text = "".join(f"{line}\n" for lines in piece for line in lines)
    return chains_from_bytes(text.encode(), Origin("x", "x", "x"))


def fit(chains, random):
    """Logistic regression on the traces that no certain ground decides; all sets weigh the same."""
    from sklearn.linear_model import LogisticRegression

    kinds, features = [], []
    for kind, chain in chains:
        for _, piece in pieces(alpha_carbons(chain), random):
            found = read(piece)
            if found.info[0].plddt_evidence == Evidence.PROFILE:
                kinds.append(kind)
                features.append(profile_features(found.residues.ca, found.residues.b_factors))
    sizes = Counter(kinds)
    model = LogisticRegression(C=3, max_iter=2000)
    model.fit(features, np.isin(kinds, PREDICTED), [1000 / sizes[kind] for kind in kinds])
    click.echo(f"PROFILE_WEIGHTS = np.array({model.coef_[0].round(1).tolist()})")
    click.echo(f"PROFILE_INTERCEPT = {model.intercept_[0]:.1f}")


@click.command()
@click.argument("archive", type=click.Path(exists=True))
@click.option("--models", type=click.Path(exists=True))
@click.option("--fit", "fitting", is_flag=True, help="Print the weights for confidence.py.")
@click.option("--training", is_flag=True, help="Report on the training half.")
def main(archive, models, fitting, training):
    random = np.random.default_rng(0)
    wanted = fitting or training
    chains = [(kind, chain) for kind, half, chain in load(archive, models) if half == wanted]
    if fitting:
        fit(chains, random)
        return
    outcomes = [
        (kind, form, extent, (read(changed).info[0].min_plddt is not None) != is_plddt)
        for kind, chain in chains
        for extent, piece in pieces(chain, random)
        for form, is_plddt, changed in forms(kind, piece, random)
    ]
    frame = pd.DataFrame(outcomes, columns=["set", "form", "extent", "wrong"])
    wrong = frame.groupby(["set", "form", "extent"])["wrong"]
    table = wrong.agg(lambda x: f"{x.sum()} of {len(x)} ({x.mean():.1%})").unstack()
    click.echo(table[["whole", "fragments"]].to_string())


if __name__ == "__main__":
    main()
