"""The domain parser: its training table, its accuracy, and its speed beside Chainsaw.

    python benchmarks/domains.py table DATA -o training.parquet
    python benchmarks/domains.py accuracy DATA [--model PARSER]
    python benchmarks/domains.py speed PDB_FOLDER --chainsaw "python get_predictions.py"

DATA holds cath_chains.parquet, scope_chains.parquet, scope95.parquet and predicted_models.parquet.
PDB_FOLDER holds files of one chain each, with all their atoms, which Chainsaw needs.
"""

import argparse
import os
import shlex
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import FOLDLEX, timed, timed_call

from foldlex.domains.cutting import cut
from foldlex.domains.finding import find_domains
from foldlex.domains.parser import parse, parse_traces, parse_with_confidence
from foldlex.domains.reading import read_structures
from foldlex.domains.table import Domains
from foldlex.evaluate.domains import (
    CORRECT_OVERLAP,
    chain_overlap,
    evaluate_domains,
    overlap_matrix,
    read_known_domains,
    residue_domains,
)
from foldlex.structures.collection import Structures

WORD = 5
MIN_SHARED_WORDS, MIN_SHARED_SHARE = 7, 0.04  # Make two sequences relatives.
# SCOPe's training folds of propellers, solenoids, membrane barrels and long bundles. They are
# easily cut, and CATH's chains have few of them, though it too keeps them whole.
WHOLE_FOLDS = ("a.238.", "a.298.", "b.69.", "b.80.", "c.10.", "d.126.", "f.4.")


def words(sequence):
    pieces = {sequence[start : start + WORD] for start in range(len(sequence) - WORD + 1)}
    return {piece for piece in pieces if "X" not in piece and piece != "H" * WORD}


def has_relative(sequences, others):
    """Which of `sequences` share many short words with one of `others`."""
    holders = defaultdict(list)
    for other in others:
        for word in words(other):
            holders[word].append(other)
    flags = []
    for sequence in sequences:
        shared = Counter(other for word in words(sequence) for other in holders.get(word, ()))
        flags.append(
            any(
                count >= max(MIN_SHARED_WORDS, MIN_SHARED_SHARE * min(len(sequence), len(other)))
                for other, count in shared.items()
            )
        )
    return np.array(flags)


def at_most(count, frame, groups):
    return frame.sample(frac=1, random_state=0).groupby(groups).head(count)


def table(data, output):
    """The training rows of CATH and SCOPe, without the relatives of CATH's test chains."""
    cath = pd.read_parquet(data / "cath_chains.parquet")
    chains = pd.read_parquet(data / "scope_chains.parquet").query("split == 'train'")
    chains = at_most(8, chains, chains.sccs.map(tuple))
    domains = pd.read_parquet(data / "scope95.parquet").query("split == 'train' and in_scope40")
    is_whole = domains.sccs.str.startswith(WHOLE_FOLDS)
    others = domains[~is_whole].assign(coarse=True)
    domains = pd.concat([domains[is_whole].assign(coarse=False), at_most(4, others, others.sccs)])
    domains = domains.assign(domain=[np.ones(len(text), np.int8) for text in domains.sequence])
    rows = pd.concat(
        [
            cath.query("split == 'train'").assign(coarse=False, entry=cath.id.str[:4]),
            chains.assign(coarse=True, entry=chains.id.str[:4], id="scope_" + chains.id),
            domains.assign(entry=domains.id.str[1:5]),
        ]
    )
    test = cath.query("split == 'test'")
    rows = rows[~has_relative(rows.sequence, test.sequence) & ~rows.entry.isin(test.id.str[:4])]
    rows = rows.assign(domain=[numbers.astype(np.int16) for numbers in rows.domain])
    rows[["id", "sequence", "ca", "domain", "coarse"]].to_parquet(output, index=False)
    print(rows.groupby("coarse").size())


def accuracy(data, model):
    cath = data / "cath_chains.parquet"
    structures, true, _ = read_known_domains(cath, {"split": "test"})
    domains, confidence = parse_with_confidence(structures, model)
    chainsaw = np.concatenate(pd.read_parquet(cath).query("split == 'test'").chainsaw.tolist())
    peers = {"foldlex": domains, "Chainsaw": Domains.from_labels(structures, chainsaw)}
    for name, found in peers.items():
        result = evaluate_domains(found, cath, where={"split": "test"})
        for measure, kind, value, chains in result.summary_rows():
            print(f"{name:<10}{measure:<13}{kind:<14}{value:.3f} of {chains} chains")
        for kind in (result.true_count > 1, result.true_count == 1):
            print(
                f"  standard error of overlap {result.overlap[kind].std() / kind.sum() ** 0.5:.3f}"
            )

    pairs = zip(by_chain(structures, true), numbers_by_chain(structures, domains), strict=True)
    best = np.concatenate([overlap_matrix(*pair)[0].max(axis=0) for pair in pairs])
    frame = pd.DataFrame({"confidence": confidence, "right": best >= CORRECT_OVERLAP})
    bins = frame.groupby(pd.cut(confidence, [0, 0.5, 0.7, 0.9, 1]), observed=True)
    print(bins.mean().assign(domains=bins.size()).round(2))

    scope = pd.read_parquet(data / "scope95.parquet").query("split == 'test' and in_scope40")
    cut_cath = cut(structures, Domains.from_labels(structures, true))
    for name, singles in {"SCOPe40": Structures.from_frame(scope), "CATH": cut_cath}.items():
        counts = np.diff(parse_traces(singles.traces(), model).offsets)
        shares = np.bincount(np.minimum(counts, 2), minlength=3) / len(counts)
        print(f"{len(counts):,} {name} domains give none, one, several: {shares.round(3)}")
    against_dpam(data, model)


def by_chain(structures, values):
    return np.split(values, structures.offsets[1:-1])


def numbers_by_chain(structures, domains):
    return by_chain(structures, residue_domains(structures, domains))


def against_dpam(data, model):
    frame = pd.read_parquet(data / "predicted_models.parquet").dropna(subset="dpam")
    structures = Structures.from_frame(frame)
    found = numbers_by_chain(structures, parse(structures, model))
    rows = []
    for chain, ours in zip(frame.itertuples(), found, strict=True):
        theirs = np.zeros(len(ours), int)
        for number, domain in enumerate(chain.dpam.split(","), 1):
            for segment in domain.split("_"):
                first, last = map(int, segment.split("-"))
                theirs[(chain.residue_numbers >= first) & (chain.residue_numbers <= last)] = number
        best = overlap_matrix(theirs, ours)[0].max(axis=1, initial=0)
        counts = len(best), np.count_nonzero(np.unique(ours))
        both = (theirs > 0) & (ours > 0)
        cuts = chain_overlap(theirs[both], ours[both]) if both.any() else np.nan
        rows.append((chain_overlap(theirs, ours), cuts, *counts, (best >= CORRECT_OVERLAP).sum()))
    overlap, cuts, their_counts, our_counts, matched = np.array(rows).T
    print(
        f"{len(rows)} predicted models: overlap with DPAM {overlap.mean():.3f}; {matched.sum():.0f}"
        f" of its {their_counts.sum():.0f} domains are among our {our_counts.sum():.0f}"
    )
    print(f"  among the residues that both put in a domain: {np.nanmean(cuts):.3f}")


def speed(folder, chainsaw):
    """Whole processes on one core, and then the cost of one more chain without the start-up."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    files = sorted(folder.glob("*.pdb"))
    with TemporaryDirectory() as scratch:
        ours = [*FOLDLEX, "domains", "--threads", 1, "-o", f"{scratch}/domains.tsv"]
        timed(*ours, folder)  # Compiles the kernels.
        whole = timed(*ours, folder)
        peer = timed(
            *shlex.split(chainsaw),
            *("--structure_directory", folder, "--save_dir", scratch, "-o", f"{scratch}/peer.tsv"),
            OMP_NUM_THREADS="1",
        )
        # Chainsaw times each chain by the clock, which a busy machine stretches.
        clock = pd.read_csv(f"{scratch}/peer.tsv", sep="\t").time_sec.sum()
        peer_chain = clock * peer.cpu / peer.wall / len(files)
    find_domains(folder, threads=1)
    our_chain = timed_call(lambda: find_domains(folder, threads=1), at_least=2)[1].cpu / len(files)
    traces = read_structures(folder).traces()
    parsing = timed_call(lambda: parse_traces(traces, threads=1), at_least=2)[1].cpu / len(files)
    print(f"{len(files)} chains of {traces.lengths.mean():.0f} residues on average")
    print(
        f"foldlex  {whole}; {our_chain * 1e3:.1f} ms a chain, {parsing * 1e3:.1f} without reading"
    )
    print(f"Chainsaw {peer}; {peer_chain * 1e3:.0f} ms a chain: {peer_chain / our_chain:.0f}×")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=["table", "accuracy", "speed"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("-o", "--output", default="training.parquet")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--chainsaw", default="chainsaw", help="The command that runs it.")
    given = parser.parse_args()
    if given.job == "table":
        table(given.folder, given.output)
    elif given.job == "accuracy":
        accuracy(given.folder, given.model)
    else:
        speed(given.folder, given.chainsaw)


if __name__ == "__main__":
    main()
