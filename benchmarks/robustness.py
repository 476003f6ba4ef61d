"""Multi-domain chains and damaged structures, on labelled domains.

    python benchmarks/robustness.py scope95.parquet [--model MODEL] [--queries 600]

The table has `id`, `sccs`, `split`, `in_scope40`, `sequence` and `ca`. The targets are its
`in_scope40` rows, and the queries are drawn from the `test` rows among those.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from foldlex import Index, Labels, Structures, load_model, measure_hits
from foldlex import search_structures as search
from foldlex.train.augmentation import Chain, extended

LEVELS = ("fold", "superfamily", "family")
PARTS = ("domains", "damage")


class Benchmark:
    def __init__(self, table, asked, model):
        self.table, self.asked, self.model = table, np.flatnonzero(asked), model
        self.labels = Labels.from_mapping(dict(zip(table.id, table.sccs, strict=True))).as_written()
        self.groups = {level: self.labels.codes(level) for level in LEVELS}
        self.row_of = pd.Series(np.arange(len(table)), table.id)
        self.library = Index.encode(Structures.from_frame(table), model, None)
        self.rng = np.random.default_rng(0)
        self.queries = self.encoded(self.asked, self.chain)
        self.clean = self.hits(self.queries)

    def chain(self, row):
        ca, letters = self.table.ca[row].reshape(-1, 3), self.table.sequence[row].encode()
        return Chain(ca, np.frombuffer(letters, np.uint8), np.zeros(len(ca), int))

    def encoded(self, rows, make):
        chains = [make(row) for row in rows]
        frame = pd.DataFrame(
            {
                "id": self.table.id[rows],
                "sequence": [chain.letters.tobytes().decode() for chain in chains],
                "ca": [chain.ca for chain in chains],
            }
        )
        return Index.encode(Structures.from_frame(frame), self.model, None)

    def hits(self, queries, targets=None):
        hits = search(queries, targets or self.library).hits
        hits["q"], hits["t"] = hits["query"].map(self.row_of), hits["target"].map(self.row_of)
        for level, group in self.groups.items():
            hits[level] = group[hits.q] == group[hits.t]
        return hits[(hits.q != hits.t) & ~hits.permuted]

    def measure(self, hits, rows=None):
        asked = np.isin(np.arange(len(self.table)), self.asked if rows is None else rows)
        columns = hits.q.to_numpy(), hits.t.to_numpy(), (hits.score + hits.neighbours).to_numpy()
        return measure_hits(*columns, self.groups, asked)

    def report_probabilities(self, name, hits):
        family_pairs = (np.bincount(self.groups["family"])[self.groups["family"]] - 1)[self.asked]
        for level in LEVELS[:2]:
            sure = hits[hits[f"p_{level}"] >= 0.9]
            kept = sure.family.sum() / family_pairs.sum()
            print(
                f"{name}, p_{level} ≥ 0.9: {sure[level].mean():.3f} right, {kept:.3f} of families"
            )

    def domains(self):
        folds = self.groups["fold"]
        sizes = [np.bincount(self.groups[level])[self.groups[level]] for level in LEVELS]
        complete = (sizes[0] > sizes[1]) & (sizes[1] > sizes[2]) & (sizes[2] > 1)
        rows, flanks = self.asked[complete[self.asked]], np.zeros((len(folds), 2), int)

        place = np.zeros((len(folds), 2), int)  # Of each query, in its chain.

        def joined(row):
            before, after = self.rng.choice(self.asked[folds[self.asked] != folds[row]], 2)
            flanks[row] = before, after
            place[row] = np.cumsum([len(self.table.sequence[each]) for each in (before, row)])
            chain = extended(self.chain(row), self.chain(after), self.rng, tries=30)
            return extended(
                chain.backwards(), self.chain(before).backwards(), self.rng, 30
            ).backwards()

        def sensitivity(hits):
            flanking = (folds[hits.t][:, None] == folds[flanks[hits.q]]).any(axis=1)
            return self.measure(hits[~flanking], rows).sensitivity["superfamily"]

        hits = self.hits(self.encoded(rows, joined))
        inside, alone = sensitivity(hits), sensitivity(self.clean)
        print(
            f"superfamily sensitivity between two domains: {inside:.3f}, {inside / alone:.1%} kept"
        )
        start, stop = place[hits.q].T
        shared = np.minimum(hits.qend, stop) - np.maximum(hits.qstart - 1, start)
        is_own = 2 * shared > np.minimum(hits.qend - hits.qstart + 1, stop - start)
        print(f"  without the hits to the flanks: {sensitivity(hits[is_own]) / alone:.1%}")
        # Each flank's own hits, as the middle domain's: what a perfect parse would give.
        apart = [
            self.clean[self.clean.q == each].assign(q=row)
            for row in rows
            for each in (row, *flanks[row])
        ]
        apart = pd.concat(apart).eval("evidence = score + neighbours").sort_values("evidence")
        apart = apart[apart.q != apart.t].drop_duplicates(["q", "t"], keep="last")
        print(f"  with the three domains searched apart: {sensitivity(apart) / alone:.1%}")

    def damage(self):
        rng = self.rng

        def noisy(chain):
            return chain._replace(ca=chain.ca + rng.normal(0, 0.5, chain.ca.shape))

        def with_gap(chain):
            start = rng.integers(len(chain.ca) - 10)
            return chain.take(np.r_[:start, start + 10 : len(chain.ca)])

        def with_tail(chain):
            steps = [rng.normal(size=3)]
            for _ in range(99):
                steps.append(steps[-1] / np.linalg.norm(steps[-1]) + rng.normal(0, 0.6, 3))
            ca = np.cumsum(3.8 * np.array(steps) / np.linalg.norm(steps, axis=1)[:, None], axis=0)
            letters = rng.choice(np.frombuffer(b"GSPEKQAD", np.uint8), 100)
            return extended(chain, Chain(ca, letters, np.zeros(100, int)), rng, tries=30)

        def as_glycine(chain):
            return chain._replace(letters=np.full_like(chain.letters, ord("G")))

        self.report_probabilities("clean", self.clean)
        print(f"top-1, clean: {self.measure(self.clean).top1:.3f}")
        for harm in (noisy, with_gap, with_tail, as_glycine):
            hits = self.hits(self.encoded(self.asked, lambda row, harm=harm: harm(self.chain(row))))
            print(f"top-1, {harm.__name__}: {self.measure(hits).top1:.3f}")
        self.report_probabilities("as_glycine", hits)
        mirrored = self.encoded(self.asked, lambda row: self.chain(row).mirrored())
        for mode in ("align", "profile"):
            hits = search(mirrored, self.library, mode=mode).hits
            matched = (hits["query"] == hits.target) & (hits.p_fold >= 0.5)
            print(f"{mode}: {matched.sum()} of {len(mirrored)} mirror images match at p_fold ≥ 0.5")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--queries", type=int, default=600)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    table = pd.read_parquet(given.table).query("in_scope40").reset_index(drop=True)
    asked = table.index.isin(
        table.query("split == 'test'").sample(given.queries, random_state=0).index
    )
    benchmark = Benchmark(table, asked, load_model(given.model))
    for part in given.parts:
        getattr(benchmark, part)()


if __name__ == "__main__":
    main()
