"""Classify each domain of each query: transfer a label from the reference, or say if it is new."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from foldlex.classify.boundaries import refine_domains
from foldlex.classify.judge import Judge, Verdict
from foldlex.classify.settings import ClassifySettings
from foldlex.classify.table import (
    AMBIGUOUS,
    CLASSIFICATION,
    DISORDERED,
    EVIDENCE,
    KNOWN,
    NEW,
    NO_MATCH,
    SIMILAR,
    TOO_SHORT,
    Row,
    as_table,
    describe_domains,
    unusable_rows,
)
from foldlex.classify.thorough import SequenceSearch, nearest_structures, tm_scores
from foldlex.core.types import Floats, PathLike, Rows
from foldlex.core.wording import counted
from foldlex.domains.cutting import cut
from foldlex.domains.parser import NO_DOMAIN, as_domains, parse_traces
from foldlex.domains.table import Domains
from foldlex.encoder.calibration import LEVELS
from foldlex.encoder.model import ModelSource
from foldlex.index.index import MIN_RESIDUES, Index
from foldlex.index.references import resolve_reference
from foldlex.index.sources import Searchable, as_indexes, is_indexed, model_for
from foldlex.io.outputs import check_outputs
from foldlex.io.tables import write_table
from foldlex.search.candidates import prefilter_threshold
from foldlex.search.hits import Hits, MemberMatches, find_hits
from foldlex.search.scores import match_pairs
from foldlex.search.settings import SearchSettings
from foldlex.search.tables import hit_table
from foldlex.structures.collection import Structures
from foldlex.structures.labels import Labels, LabelSource
from foldlex.structures.listing import files_behind
from foldlex.structures.sources import as_structures

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

ALL_HITS = SearchSettings(evalue=np.inf)  # That pass the prefilter: a weak one may be a rival.

# What a domain must have to be called new.
MIN_NEW_LENGTH = 30
MIN_NEW_PLDDT = 70.0
MAX_EXTENT = 3.2  # Its radius of gyration in Å over length^0.38, which is about 2.2 for a globule.


def classify_structures(
    queries: Searchable,
    reference: Searchable,
    labels: LabelSource | None = None,
    *,
    least_confidence: float = ClassifySettings.least_confidence,
    output: PathLike | None = None,
    model: ModelSource = None,
    threads: int | None = None,
) -> "pd.DataFrame | None":
    """A row for each domain of each query: its label and novelty, with the evidence.

    `reference` may be "scope40" or "cath40", which come with their labels. Otherwise `labels` is a
    table's path or a mapping from the reference's ids; without any, a domain is named after its
    best hit. A SCOPe or CATH code is cut back to the narrowest level whose confidence is
    `least_confidence` or more. With `output` the table is written there, and nothing is returned.
    """
    settings = ClassifySettings(least_confidence)
    check_outputs([output], inputs=files_behind(queries, reference, labels, model))
    model = model_for(queries, reference, model)
    reference, known = resolve_reference(reference, labels, model, threads)
    if not is_indexed(queries):
        queries = as_structures(queries, threads).require_length(MIN_RESIDUES, quiet=True)
    if isinstance(queries, Structures) and not len(queries):  # Their causes are the answer.
        table = as_table(unusable_rows(queries))
    else:
        chains, targets = as_indexes(queries, reference, model, threads)
        classifier = _Classifier(_Reference.of(targets, known), least_confidence, threads)
        threshold = prefilter_threshold(model.ranking, targets.size)  # That of a plain search.
        batches = [*map(as_table, classifier.rows(chains, threshold))]
        table = pa.concat_tables([*batches, as_table(unusable_rows(chains.structures))])
    if not output:
        return table.to_pandas()
    provenance = {"model": model.id, "settings": asdict(settings)}
    write_table(table, Path(output), CLASSIFICATION, provenance)
    counts = Counter(filter(None, table["novelty"].to_pylist()))
    summary = ", ".join(f"{count:,} {novelty}" for novelty, count in counts.most_common())
    log.info("Wrote %s to %s: %s", counted(table.num_rows, "row"), output, summary)
    return None


@dataclass(frozen=True)
class _Reference:
    """The members of a reference that have a label."""

    index: Index
    labels: Labels
    rows: Rows  # (members,) each one's row of `labels`
    groups: dict[str, Rows]  # By level, a number for each member's label; -1 if it has none there.

    @classmethod
    def of(cls, index: Index, labels: Labels | None) -> "_Reference":
        if labels is None:  # The ids are the labels, but no rivals: they may name one fold.
            ids = index.structures.ids
            labels = Labels(ids, ids, "flat", {"label": ids})
            return cls(index, labels, np.arange(len(ids)), {"label": np.zeros(len(ids), np.int64)})
        rows = labels.rows_for(index.structures)
        if (rows < 0).any():
            index, rows = index.take(np.flatnonzero(rows >= 0)), rows[rows >= 0]
        groups = {level: labels.codes(level)[rows] for level in labels.informative_levels}
        return cls(index, labels, rows, groups)

    @cached_property
    def sequences(self) -> SequenceSearch:
        return SequenceSearch(self.index)


@dataclass(frozen=True)
class _Classifier:
    """Classifies in three steps, each for the domains that the one before left without a label.

    1. The chains' hits refine their parsed domains, and label them.
    2. A domain is cut out and searched on its own, clear of the rest of its chain.
    3. A thorough search looks for anything that superposes on it or matches its sequence.
    """

    reference: _Reference
    min_confidence: float
    threads: int | None

    def rows(self, chains: Index, threshold: float) -> Iterator[list[Row]]:
        """The rows of some chains at a time."""
        targets = self.reference.index
        for hits in find_hits(chains, targets, ALL_HITS, self.threads, threshold):
            structures = chains.members.take(hits.asked)
            found, verdicts = self._domains(structures, hits)
            pieces = cut(structures, found)
            rows = describe_domains(found, structures, pieces)
            target = self._add_verdicts(rows, hits, verdicts)
            domains = Index.encode(pieces, chains.model, self.threads, reuse=chains)
            unlabelled = np.flatnonzero([not row["level"] for row in rows])
            if len(unlabelled):
                others = [rows[row] for row in unlabelled]
                target[unlabelled] = self._search_alone(others, domains.take(unlabelled))
            lacking = np.array(["tm" not in row for row in rows])
            scores = tm_scores(domains, targets, np.where(lacking, target, -1), self.threads)
            for row, (tm, ttm) in zip(rows, scores.tolist(), strict=True):
                if not np.isnan(tm):
                    row.update(tm=tm, ttm=ttm)
            yield rows

    def _domains(self, structures: Structures, hits: Hits) -> tuple[Domains, list[Verdict]]:
        """The refined domains of the chains that `hits` are for, and the verdict on each."""
        traces = structures.traces()
        labels = parse_traces(traces, threads=self.threads).labels
        judge = self._judge(hits)
        refined, verdicts = np.full_like(labels, NO_DOMAIN), []
        for chain, rows in enumerate(_rows_by_query(hits)):
            residues = slice(traces.offsets[chain], traces.offsets[chain + 1])
            regions = refine_domains(labels[residues], rows, hits.matches[rows], judge)
            for number, region in enumerate(regions):
                refined[residues][region.residues] = number
                verdicts.append(region.verdict)
        return as_domains(structures, traces, refined), verdicts

    def _search_alone(self, rows: list[Row], domains: Index) -> Rows:
        """Steps 2 and 3 for these domains, into their `rows`; the target of each, or -1."""
        reference, target = self.reference.index, np.full(len(domains), -1)
        threshold = domains.model.ranking.min_cosine
        for hits in find_hits(domains, reference, ALL_HITS, self.threads, threshold):
            judge, covered = self._judge(hits), hits.matches["covered"][:, 0]
            # A hit to a small part of a domain does not tell what the domain is.
            is_wide = 2 * covered >= domains.lengths[hits.query]
            wide_rows = [each[is_wide[each]] for each in _rows_by_query(hits)]
            verdicts = [judge.verdict(each) if len(each) else Verdict() for each in wide_rows]
            target[hits.asked] = self._add_verdicts([rows[n] for n in hits.asked], hits, verdicts)

        for row in [row for row in rows if row["label"] == NO_MATCH]:
            if row["is_scrap"]:
                row.update(label=DISORDERED, novelty=DISORDERED)
            elif row["length"] < MIN_NEW_LENGTH:
                row.update(label=TOO_SHORT, novelty=TOO_SHORT)
        members = np.flatnonzero([row["label"] == NO_MATCH for row in rows])
        if len(members):
            undecided = [rows[member] for member in members]
            target[members] = self._decide_novelty(undecided, domains.take(members))
        return target

    def _decide_novelty(self, rows: list[Row], domains: Index) -> Rows:
        """Step 3 for these domains, into their `rows`; the nearest target of each, or -1."""
        reference, traces = self.reference.index, domains.structures.traces()
        target, identities = np.full(len(domains), -1), {}
        is_compact = _extents(domains.structures) <= MAX_EXTENT
        nearest = nearest_structures(domains, reference, self.threads)
        for member, (row, found) in enumerate(zip(rows, nearest, strict=True)):
            letters = traces.letters[traces.offsets[member] : traces.offsets[member + 1]]
            relative = None if found.superposes else self.reference.sequences.best(letters)
            if relative:
                target[member], identities[member] = relative
            elif found.target >= 0:
                target[member], (row["tm"], row["ttm"]) = found.target, found.tm.tolist()
            if found.superposes or relative:
                row["novelty"] = SIMILAR
            elif not is_compact[member] or (row["plddt"] or np.inf) < MIN_NEW_PLDDT:
                row.update(label=DISORDERED, novelty=DISORDERED)
            else:
                row["novelty"] = NEW
        self._replace_evidence(rows, domains, target)
        for member, identity in identities.items():
            rows[member]["identity"] = identity
        return target

    def _replace_evidence(self, rows: list[Row], domains: Index, target: Rows) -> None:
        """Make each row's evidence its match to `target`, where that is not its best hit."""
        reference, members = self.reference.index, np.flatnonzero(target >= 0)
        matches, pair = match_pairs(
            domains, reference, members, target[members], -np.inf, self.threads
        )
        best = matches["copy"] == 0
        found = MemberMatches(
            members, members[pair[best]], target[members[pair[best]]], matches[best]
        )
        hits = Hits.of(domains, reference, found)
        for member, evidence in zip(hits.query, self._evidence(hits), strict=True):
            if evidence["target"] != rows[member].get("target"):
                rows[member].update(evidence, **{f"{level}_confidence": None for level in LEVELS})

    def _add_verdicts(self, rows: list[Row], hits: Hits, verdicts: list[Verdict]) -> Rows:
        """Put each verdict and its evidence in its row; the target of each, or -1."""
        labels, target = self.reference.labels, np.full(len(rows), -1)
        chosen = np.array([verdict.hit for verdict in verdicts])
        target[chosen >= 0] = hits.target[chosen[chosen >= 0]]
        evidence = iter(self._evidence(hits.take(chosen[chosen >= 0])))
        for row, verdict, member in zip(rows, verdicts, target, strict=True):
            if member >= 0:
                row.update(next(evidence))
            for level in LEVELS:
                row[f"{level}_confidence"] = verdict.confidences.get(level)
            row["level"] = verdict.level
            if verdict.level:
                label = labels.levels[verdict.level][self.reference.rows[member]]
                row.update(
                    label=label,
                    name=labels.name_of(label),
                    novelty=KNOWN,
                )
                row["confidence"] = verdict.confidences[verdict.level]
            elif verdict.ambiguous:
                row.update(label=AMBIGUOUS, novelty=SIMILAR)
            else:
                row["label"] = NO_MATCH
        return target

    def _evidence(self, hits: Hits) -> list[Row]:
        rows = hit_table(hits.with_only_hit_targets()).select(EVIDENCE).to_pylist()
        for row, label_row in zip(rows, self.reference.rows[hits.target], strict=True):
            row["target_label"] = self.reference.labels.labels[label_row]
        return rows

    def _judge(self, hits: Hits) -> Judge:
        return Judge(hits, self.reference.groups, self.min_confidence)


def _rows_by_query(hits: Hits) -> list[Rows]:
    """The rows of each query that was asked, best first."""
    return np.split(np.arange(len(hits)), np.searchsorted(hits.query, hits.asked[1:]))


def _extents(structures: Structures) -> Floats:
    """Each chain's radius of gyration, for its length."""
    traces = structures.traces()
    radii = [np.sqrt(ca.var(axis=0).sum()) for ca in np.split(traces.ca, traces.offsets[1:-1])]
    return np.array(radii) / traces.lengths**0.38
