"""`Complexes`: an input's chains, grouped by the structure that they belong to."""

import logging
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from foldlex.align.complexes.complex import NONE, Complex
from foldlex.core.errors import InputError
from foldlex.core.ragged import offsets_of
from foldlex.core.types import Float32s, Mask, Rows
from foldlex.core.wording import counted
from foldlex.encoder.model import Model, ModelSource
from foldlex.index.index import MIN_RESIDUES, Index
from foldlex.index.sources import Searchable, as_index, is_all_against_all, is_indexed, model_for
from foldlex.io.columns import is_valid, ragged_values, take_rows
from foldlex.structures.collection import Structures
from foldlex.structures.schema import masked_by_residue, skips_in
from foldlex.structures.skips import TOO_FEW_RESIDUES
from foldlex.structures.sources import as_structures

log = logging.getLogger(__name__)

SAME_SHAPE = 2.0  # Å of RMSD between copies of a chain.
_CACHED_COMPLEXES = 2048


class Kinds(NamedTuple):
    """The different chains of one complex. Copies, of one sequence and shape, are of one *kind*."""

    leaders: Rows  # (kinds,) the chain that stands for each
    of_chain: Rows  # (chains,)


class EncodedComplex(NamedTuple):
    """A complex, with what it takes to align its kinds of chain."""

    residues: Complex
    kinds: Kinds
    encodings: Rows  # (kinds,) each one's row in the index's encodings; NONE if it is too short
    profiles: Float32s  # (kinds, size) of length 1, or zeros


class Complexes:
    """The structures of an input, numbered in the order of their ids, each with all its chains.

    Of the copies of a chain only one is encoded and aligned, so a ring costs little more than its
    subunit. ``load(number)`` gives one complex; those of an index are read only then.
    """

    def __init__(self, source: Structures | Index, model: Model, threads: int | None) -> None:
        self.structures = source.structures if isinstance(source, Index) else source
        table = self.structures.table
        if is_valid(table["cut_from"]).any():
            raise InputError("complexes are made of whole chains, and these are cut into domains")
        names, chain_ids = table["structure"].to_pylist(), self.structures.ids
        self.ids: list[str] = sorted(set(names))
        numbers = {id_: number for number, id_ in enumerate(self.ids)}
        self.complex_of = np.array([numbers[name] for name in names])  # (chains,)
        self.chain_counts = np.bincount(self.complex_of)  # (complexes,)
        if self.chain_counts.max() == 1:
            log.warning(
                "An input has no structure of several protein chains; --assembly 1 may build some"
            )
        self.lengths = np.bincount(self.complex_of, self.structures.lengths).astype(np.int64)
        self._rows = np.array(sorted(range(len(names)), key=lambda n: (names[n], chain_ids[n])))
        self._starts = offsets_of(self.chain_counts)
        self.load = lru_cache(_CACHED_COMPLEXES)(self._load)
        self._unencoded = lru_cache(_CACHED_COMPLEXES)(self._read)

        # For each chain, the member of the index that stands for it, and its confident residues.
        if isinstance(source, Index):
            self.index, self.member_of = source, np.arange(len(source))
            self.confident_lengths = source.lengths
        else:
            self.index, self.member_of, self.confident_lengths = self._encode(model, threads)

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, number: int) -> Rows:
        """The chains of one complex, as rows of `structures`."""
        return self._rows[self._starts[number] : self._starts[number + 1]]

    def chain_names(self, number: int) -> list[str]:
        """The names of one complex's chains, in the order of `rows`."""
        return [self._chain_names[row] for row in self.rows(number).tolist()]

    def failures(self) -> tuple[list[str], list[str]]:
        """The ids and causes of the inputs that could not be read."""
        # The single chains that an index lacks are no failures of their complexes.
        failures = zip(*self.structures.failures(), strict=True)
        failed = [(id_, cause) for id_, cause in failures if cause not in TOO_FEW_RESIDUES]
        return [id_ for id_, _ in failed], [cause for _, cause in failed]

    @cached_property
    def _chain_names(self) -> list[str]:
        """A table need not name its chains; their ids then stand in."""
        columns = (self.structures.table[name].to_pylist() for name in ("chain", "id", "structure"))
        return [
            chain or id_.removeprefix(f"{structure}_")
            for chain, id_, structure in zip(*columns, strict=True)
        ]

    def _encode(self, model: Model, threads: int | None) -> tuple[Index, Rows, Rows]:
        leader_of, lengths = np.empty((2, len(self.structures)), np.int64)
        for number in range(len(self)):
            rows, (residues, kinds) = self.rows(number), self._unencoded(number)
            leader_of[rows] = rows[kinds.leaders[kinds.of_chain]]
            lengths[rows] = residues.confident_lengths
        is_encoded = lengths[leader_of] >= MIN_RESIDUES
        if not is_encoded.any():
            self.structures.require_length(MIN_RESIDUES)  # It says why no chain is of use.
        leaders = np.unique(leader_of[is_encoded])
        index = Index.encode(self.structures.take(leaders), model, threads)
        return index, np.where(is_encoded, np.searchsorted(leaders, leader_of), NONE), lengths

    def _read(self, number: int) -> tuple[Complex, Kinds]:
        table = take_rows(self.structures.table, self.rows(number))
        letters, lengths = ragged_values(table["sequence"], np.uint8)
        offsets = offsets_of(lengths)
        ca = ragged_values(table["ca"], np.float32)[0].reshape(-1, 3).copy()
        residues = Complex(offsets, ca, letters, ~masked_by_residue(table, offsets))
        return residues, _kinds(residues)

    def _load(self, number: int) -> EncodedComplex:
        residues, kinds = self._unencoded(number)
        members = self.member_of[self.rows(number)[kinds.leaders]]
        is_encoded = members != NONE
        encodings = np.where(is_encoded, self.index.encoding_of[members], NONE)
        known = self.index.encodings.whole_profiles(encodings[is_encoded]).astype(np.float32)
        profiles = np.zeros((len(members), known.shape[1]), np.float32)
        profiles[is_encoded] = known / np.linalg.norm(known, axis=1, keepdims=True)
        return EncodedComplex(residues, kinds, encodings, profiles)


def as_complexes(source: Searchable, model: ModelSource, threads: int | None) -> Complexes:
    """The complexes in an index, or in anything that `read_structures` takes."""
    chosen = model_for(source, None, model)
    if not is_indexed(source):
        return Complexes(as_structures(source, threads), chosen, threads)
    index = as_index(source, chosen, threads)
    if lacking := sum(skip.cause in TOO_FEW_RESIDUES for skip in skips_in(index.members.skipped)):
        log.warning(
            "An index holds no very short or disordered chains, so its complexes lack %s; "
            "to count those too, name the files",
            counted(lacking, "chain"),
        )
    return Complexes(index, chosen, threads)


def as_both_sides(
    queries: Searchable, targets: "Searchable | None", model: ModelSource, threads: int | None
) -> tuple[Complexes, Complexes]:
    """Queries and targets, by one model. They are one object if the targets are the queries."""
    chosen = model_for(queries, targets, model)
    first = as_complexes(queries, chosen, threads)
    if is_all_against_all(queries, targets):
        return first, first
    return first, as_complexes(targets, chosen, threads)


def _kinds(chains: Complex) -> Kinds:
    """The copy with the most confident residues stands for its kind."""
    by_sequence = defaultdict(list)
    for chain in np.argsort(-chains.confident_lengths, kind="stable").tolist():
        start, stop = chains.offsets[chain : chain + 2]
        by_sequence[chains.letters[start:stop].tobytes()].append(chain)
    leader_of = np.arange(len(chains.lengths))
    for waiting in map(np.array, by_sequence.values()):
        while len(waiting) > 1:
            is_copy = _have_shape_of_first(chains, waiting)
            leader_of[waiting[is_copy]] = waiting[0]
            waiting = waiting[~is_copy]
    return Kinds(*np.unique(leader_of, return_inverse=True))


def _have_shape_of_first(chains: Complex, chosen: Rows) -> Mask:
    """By the RMSD over the first chain's confident residues, from Kabsch's singular values."""
    starts, length = chains.offsets[chosen], chains.lengths[chosen[0]]
    positions = np.flatnonzero(chains.confident[starts[0] : starts[0] + length])
    if not len(positions):
        return np.ones(len(chosen), bool)
    ca = chains.ca[starts[:, None] + positions].astype(float)
    ca -= ca.mean(axis=1, keepdims=True)
    covariances, spreads = ca[0].T @ ca, (ca**2).sum(axis=(1, 2))
    singular = np.linalg.svd(covariances, compute_uv=False)
    singular[:, -1] *= np.sign(np.linalg.det(covariances))
    return spreads[0] + spreads - 2 * singular.sum(axis=1) <= SAME_SHAPE**2 * len(positions)
