"""Cluster whole complexes, greedily, by their TM-score and their interfaces.

Largest first, each complex joins a representative that it matches, or becomes one. It is aligned
only with the few representatives whose chains and interfaces look most like its own.
"""

from dataclasses import asdict

import numpy as np

from foldlex.align.complexes.alignment import ComplexAlignment
from foldlex.align.complexes.complex import NONE
from foldlex.cluster.levels import Level
from foldlex.cluster.profiles import unit_rows
from foldlex.cluster.settings import COMPLEX, ClusterSettings, ComplexClusterSettings
from foldlex.cluster.tables import Clustering, tabulate
from foldlex.core.errors import InputError
from foldlex.core.parallel import in_runs, progress, thread_map
from foldlex.core.types import Float32s, Rows
from foldlex.encoder.model import ModelSource
from foldlex.index.sources import Searchable
from foldlex.search.complexes.collection import Complexes, as_complexes
from foldlex.search.complexes.pairs import align_complex_pairs

TRIES = (2, 14)  # A complex is aligned with so many representatives; if none matches, with more.
MIN_COSINE = 0.3  # Between the mean profiles of two complexes that are worth aligning.
_ROUND_COMPLEXES = 256  # These are all compared at once with the representatives of earlier rounds.


def cluster_complexes(
    structures: Searchable,
    given: ClusterSettings,
    min_interface: float,
    model: ModelSource,
    threads: int | None,
) -> Clustering:
    """The one level in which every complex meets the limits against its representative."""
    if given.method != ClusterSettings.method:
        raise InputError(f"{given.method} is for single chains; leave it out for complexes")
    settings = ComplexClusterSettings(
        ComplexClusterSettings.min_tm if given.min_tm is None else given.min_tm,
        ComplexClusterSettings.coverage if given.coverage is None else given.coverage,
        min_interface,
    )
    complexes = as_complexes(structures, model, threads)
    tables = tabulate([_Clusters(complexes, settings, threads).level()], complexes.ids)
    provenance = {"model": complexes.index.model.id, "settings": asdict(settings)}
    sides = {**tables.sides, "skipped": complexes.structures.skipped}
    return Clustering(tables.table, sides, provenance)


class _Clusters:
    """The clusters as they grow. Each complex has the number of its representative, or `NONE`."""

    def __init__(
        self, complexes: Complexes, settings: ComplexClusterSettings, threads: int | None
    ) -> None:
        self.complexes, self.settings, self.threads = complexes, settings, threads
        count = len(complexes)
        self.lengths = np.bincount(complexes.complex_of, complexes.confident_lengths).clip(min=1)
        profiles = thread_map(lambda number: _profiles(complexes, number), range(count), threads)
        self.of_chains, self.of_interfaces = map(np.array, zip(*profiles, strict=True))
        self.representative = np.full(count, NONE)
        self.tm, self.coverage, self.interface = np.full((3, count), np.nan)

    def level(self) -> Level:
        """Place every complex."""
        representatives = np.empty(0, np.int64)
        rounds = in_runs(np.argsort(-self.lengths, kind="stable"), _ROUND_COMPLEXES)
        for batch in progress(rounds, "Choosing representatives"):
            self._place(batch, representatives, self._likeness(batch, representatives))
            representatives = np.append(representatives, self._found_clusters(batch))
        representatives, cluster = np.unique(self.representative, return_inverse=True)
        count = len(cluster)
        return Level(
            COMPLEX,
            np.arange(count),
            cluster,
            self.tm,
            np.full(count, NONE),
            np.full(count, np.nan),
            representatives,
            member_columns={"coverage": self.coverage, "weakest_interface": self.interface},
        )

    def _found_clusters(self, batch: Rows) -> Rows:
        """In turn, each complex that matches none of the batch's representatives becomes one."""
        waiting = batch[self.representative[batch] == NONE]
        likeness, is_founder = self._likeness(waiting, waiting), np.zeros(len(waiting), bool)
        for n, number in enumerate(waiting.tolist()):
            self._place(waiting[n : n + 1], waiting[is_founder], likeness[n : n + 1, is_founder])
            if self.representative[number] == NONE:
                self.representative[number], is_founder[n] = number, True
                self.tm[number] = self.coverage[number] = 1
                self.interface[number] = 1 if self.of_interfaces[number].any() else np.nan
        return waiting[is_founder]

    def _likeness(self, items: Rows, others: Rows) -> Float32s:
        """(items, others) how promising each pair is, or minus infinity if it is ruled out."""
        cosines = self.of_chains[items] @ self.of_chains[others].T
        # No TM-score can pass the ratio of the shorter length to the longer.
        ratio, chains = (
            self.lengths[items, None] / self.lengths[others],
            self.complexes.chain_counts,
        )
        is_possible = np.minimum(ratio, 1 / ratio) >= self.settings.min_tm
        is_possible &= (chains[items, None] == chains[others]) & (cosines > MIN_COSINE)
        of_interfaces = self.of_interfaces[items] @ self.of_interfaces[others].T
        return np.where(is_possible, cosines + of_interfaces, -np.inf)

    def _place(self, items: Rows, representatives: Rows, likeness: Float32s) -> None:
        """Put each item with the best of its likest representatives, if one matches."""
        likest, first = np.argsort(-likeness, axis=1, kind="stable"), 0
        for tries in TRIES:
            columns = likest[:, first : first + tries]
            is_tried = np.take_along_axis(likeness, columns, axis=1) > -np.inf
            rows, ranks = np.nonzero(is_tried & (self.representative[items, None] == NONE))
            if not len(rows):
                return
            pairs = np.column_stack([items[rows], representatives[columns[rows, ranks]]])
            found = align_complex_pairs(
                self.complexes, self.complexes, pairs, self.settings.min_tm, self.threads
            )
            for (item, representative), alignment in zip(pairs.tolist(), found, strict=True):
                if alignment:
                    self._join_if_better(item, representative, alignment)
            first += tries

    def _join_if_better(self, item: int, representative: int, found: ComplexAlignment) -> None:
        tm, interface, limits = found.confident_tm.min(), found.weakest_interface, self.settings
        coverage = found.confident_aligned / self.lengths[[item, representative]].max()
        if tm < limits.min_tm or coverage < limits.coverage or interface < limits.min_interface:
            return
        so_far = np.nansum([self.tm[item], self.interface[item]])
        if self.representative[item] == NONE or np.nansum([tm, interface]) > so_far:
            self.representative[item], self.tm[item] = representative, tm
            self.coverage[item], self.interface[item] = coverage, interface


def _profiles(complexes: Complexes, number: int) -> tuple[Float32s, Float32s]:
    """Two vectors of length 1, or 0: for a complex's chains, and for its residues in contact.

    The second tells where a partner binds, so it sets apart the designs on one receptor.
    """
    chains, kinds, encodings, profiles = complexes.load(number)
    is_encoded = encodings != NONE
    encoded = complexes.index.residues(encodings[is_encoded])
    contacts = np.sqrt(np.bincount(chains.contacts[0].ravel(), minlength=len(chains)))
    of_interface = np.zeros(encoded.vectors.shape[1])
    for row, kind in enumerate(np.flatnonzero(is_encoded)):
        leader = kinds.leaders[kind]
        confident = np.flatnonzero(
            chains.confident[chains.offsets[leader] : chains.offsets[leader + 1]]
        )
        weights = contacts[chains.offsets[:-1][kinds.of_chain == kind, None] + confident].sum(
            axis=0
        )
        vectors = encoded.vectors[encoded.offsets[row] : encoded.offsets[row + 1]]
        of_interface += (weights - weights.mean()) @ vectors
    of_chains = np.bincount(kinds.of_chain, chains.confident_lengths) @ profiles
    return unit_rows(of_chains).astype(np.float32), unit_rows(of_interface).astype(np.float32)
