"""Chains as a model sees them: residue profiles, spans, and the spans' profiles."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.byte_products import int8_norms
from foldlex.align.smith_waterman import Points
from foldlex.core.amino_acids import encode
from foldlex.core.parallel import batches_of, progress, thread_map
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.encoder.contacts import Contacts, find_contacts
from foldlex.encoder.discounts import span_discounts
from foldlex.encoder.model import Model
from foldlex.encoder.network import COMPILED, Inputs, residue_profiles
from foldlex.encoder.pooling import reaches, span_profiles
from foldlex.encoder.spans import find_spans
from foldlex.methods.nearest import NearestMedoid
from foldlex.structures.traces import Traces
from foldlex.structures.windows.words import label_windows

Keys = NDArray[np.bytes_]
Counts = NDArray[np.int64]

KEY_LENGTH = 32
_BATCH_RESIDUES = 1024  # Encoded at a time, so that their contacts stay in cache.
_BLOCK_RESIDUES = 40_000  # Compared at a time.


@dataclass(frozen=True)
class Block:
    """Some chains, end to end. A chain's first span is the whole of it."""

    keys: Keys  # (chains,) what each chain is, whatever its name
    lengths: Counts  # (chains,)
    span_counts: Counts  # (chains,)
    vectors: NDArray[np.int8]  # (residues, depth)
    ca: NDArray[np.float32]  # (residues, 3)
    amino_acids: NDArray[np.uint8]  # (residues,)
    ranges: NDArray[np.int32]  # (spans, 2) start and stop within the chain
    leaks: NDArray[np.float32]  # (spans,)
    discounts: NDArray[np.float32]  # (spans,)
    profiles: NDArray[np.int8]  # (spans, size)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def offsets(self) -> Counts:
        return offsets_of(self.lengths)

    @cached_property
    def span_offsets(self) -> Counts:
        return offsets_of(self.span_counts)

    @cached_property
    def chain_of_span(self) -> Counts:
        return np.repeat(np.arange(len(self)), self.span_counts)

    @cached_property
    def is_partial(self) -> NDArray[np.bool_]:
        return np.arange(len(self.ranges)) > self.span_offsets[self.chain_of_span]

    @cached_property
    def profile_lengths(self) -> NDArray[np.float32]:
        return int8_norms(self.profiles)

    @property
    def points(self) -> Points:
        return Points(self.vectors, self.ca, self.amino_acids)

    def take(self, chains: Counts) -> "Block":
        residues = concat_ranges(self.offsets[chains], self.lengths[chains])
        own_spans = concat_ranges(self.span_offsets[chains], self.span_counts[chains])
        rows = [chains] * 3 + [residues] * 3 + [own_spans] * 4
        return Block(*(array[at] for array, at in zip(self._arrays, rows, strict=True)))

    @staticmethod
    def concatenate(blocks: Sequence["Block"]) -> "Block":
        return Block(*map(np.concatenate, zip(*(block._arrays for block in blocks), strict=True)))

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, name) for name in self.__dataclass_fields__]


def content_keys(traces: Traces) -> Keys:
    """Equal for chains whose confident residues have the same letters, places and breaks."""
    keys = np.empty(len(traces), f"S{KEY_LENGTH}")
    for chain, (start, stop) in enumerate(pairwise(traces.offsets.tolist())):
        digest = hashlib.sha256(traces.ca[start:stop].data)
        digest.update(traces.letters[start:stop].data)
        digest.update(traces.starts_segment[start:stop].data)
        keys[chain] = digest.hexdigest()[:KEY_LENGTH]
    return keys


def network_inputs(traces: Traces, contacts: Contacts, codebook: NearestMedoid) -> Inputs:
    words = label_windows(contacts.windows, codebook)
    amino_acids = encode(traces.letters)
    return Inputs(contacts.features, words, contacts.partners, contacts.along, amino_acids)


def encode_chains(traces: Traces, keys: Keys, model: Model, threads: int | None) -> Iterator[Block]:
    """Every chain in order, in blocks. A chain's encoding does not depend on the others."""

    def encode_some(chains: Counts) -> Block:
        return _encode(traces.take(chains), keys[chains], model)

    batches = rows_in_groups(traces.lengths, _BATCH_RESIDUES)
    encoded = progress(thread_map(encode_some, batches, threads), "Encoding", len(batches))
    return joined_blocks(encoded, _BLOCK_RESIDUES)


def joined_blocks(blocks: Iterable[Block], residues: int) -> Iterator[Block]:
    """Consecutive blocks as one, until it has so many residues."""
    return map(Block.concatenate, batches_of(blocks, lambda block: len(block.ca), residues))


def _encode(traces: Traces, keys: Keys, model: Model) -> Block:
    contacts = find_contacts(traces)
    inputs = network_inputs(traces, contacts, model.codebook)
    vectors = residue_profiles(model.network, inputs, COMPILED)
    edges, pieces, leaks = found = find_spans(traces.offsets, contacts)
    reach = reaches(vectors, model.pooling.directions, edges, pieces)
    chain = np.searchsorted(traces.offsets, edges[pieces[:, 0]], side="right") - 1
    stored = in_bytes(vectors)
    return Block(
        keys,
        traces.lengths,
        np.bincount(chain),
        stored,
        traces.ca,
        inputs.amino_acids,
        (edges[pieces] - traces.offsets[chain, None]).astype(np.int32),
        leaks,
        span_discounts(stored, traces.ca, found, traces.lengths[chain], model.discounting),
        span_profiles(reach, model.pooling),
    )


def in_bytes(unit_vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    return np.rint(unit_vectors * 127).astype(np.int8)
