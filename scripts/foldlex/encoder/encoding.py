"""Encode chains: a vector for each residue, and a profile for each span."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.byte_products import int8_norms
from foldlex.core.amino_acids import encode
from foldlex.core.parallel import batches_of, progress, thread_map
from foldlex.core.ragged import concat_ranges, offsets_of, rows_in_groups
from foldlex.core.types import Float32s, Int32s, Mask, Offsets, Rows
from foldlex.domains.parser import parse_traces
from foldlex.encoder.contacts import Contacts, find_contacts
from foldlex.encoder.discounts import span_discounts
from foldlex.encoder.model import Model
from foldlex.encoder.network import COMPILED, Inputs, residue_vectors
from foldlex.encoder.pooling import max_pool, span_profiles
from foldlex.encoder.spans import Segments, find_spans, touched_residues
from foldlex.encoder.traits import handedness, span_traits
from foldlex.methods.nearest import NearestMedoid
from foldlex.structures.traces import Traces
from foldlex.structures.windows.words import label_windows

Keys = NDArray[np.bytes_]  # Digests of chains' content, from `content_keys`.

KEY_DTYPE = np.dtype("S32")
MIRRORED = -1.0  # No natural domain of the training set has a `handedness` as low as this.
_NETWORK_RESIDUES = 1024  # Few enough for their contacts to stay in the processor's cache.
_BATCH_RESIDUES = 8192  # Enough for the weights of the whitening to be worth reading.
_BLOCK_RESIDUES = 40_000  # Batches are joined to this size, to save handling many small arrays.


@dataclass(frozen=True)
class EncodedResidues:
    """The confident residues of some chains, end to end: all that an alignment needs."""

    keys: Keys  # (chains,)
    lengths: Rows  # (chains,)
    vectors: NDArray[np.int8]  # (residues, depth); only their directions count
    ca: Float32s  # (residues, 3) in Å
    amino_acids: NDArray[np.uint8]  # (residues,)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def offsets(self) -> Offsets:
        """(chains + 1,) each chain's first residue."""
        return offsets_of(self.lengths)

    @classmethod
    def concatenate(cls, parts: Sequence["EncodedResidues"]) -> Self:
        """The chains of `parts`, in turn."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


@dataclass(frozen=True)
class EncodedChains(EncodedResidues):
    """Encoded residues with their chains' spans. A chain's first span is the whole of it."""

    is_mirrored: Mask  # (chains,) whether it is of the other hand than natural proteins
    span_counts: Rows  # (chains,)
    segments: Segments  # (spans, MAX_SEGMENTS, 2) counted within the chain
    leaks: Float32s  # (spans,) the share of a span's contacts that leave it
    traits: Float32s  # (spans, TRAITS)
    discounts: Float32s  # (spans,)
    profiles: NDArray[np.int8]  # (spans, size)
    profile_norms: Float32s  # (spans,)

    @cached_property
    def span_offsets(self) -> Offsets:
        """(chains + 1,) each chain's first span."""
        return offsets_of(self.span_counts)

    @cached_property
    def chain_of_span(self) -> Rows:
        """(spans,)"""
        return np.repeat(np.arange(len(self)), self.span_counts)

    @cached_property
    def is_partial(self) -> Mask:
        """(spans,) whether a span is less than its whole chain."""
        return np.arange(len(self.segments)) > self.span_offsets[self.chain_of_span]

    def spans_of(self, chains: Rows) -> Rows:
        """The spans of these chains, in turn."""
        return concat_ranges(self.span_offsets[chains], self.span_counts[chains])

    def take(self, chains: Rows) -> "EncodedChains":
        """A copy of these chains."""
        residues = concat_ranges(self.offsets[chains], self.lengths[chains])
        spans = self.spans_of(chains)
        return EncodedChains(
            keys=self.keys[chains],
            lengths=self.lengths[chains],
            vectors=self.vectors[residues],
            ca=self.ca[residues],
            amino_acids=self.amino_acids[residues],
            is_mirrored=self.is_mirrored[chains],
            span_counts=self.span_counts[chains],
            segments=self.segments[spans],
            leaks=self.leaks[spans],
            traits=self.traits[spans],
            discounts=self.discounts[spans],
            profiles=self.profiles[spans],
            profile_norms=self.profile_norms[spans],
        )


def content_keys(traces: Traces) -> Keys:
    """A digest of each chain's confident residues: their coordinates, letters and breaks."""
    keys = np.empty(len(traces), KEY_DTYPE)
    for chain, (start, stop) in enumerate(pairwise(traces.offsets.tolist())):
        digest = hashlib.sha256(traces.ca[start:stop].data)
        digest.update(traces.letters[start:stop].data)
        digest.update(traces.starts_segment[start:stop].data)
        keys[chain] = digest.hexdigest()[: KEY_DTYPE.itemsize]
    return keys


def encode_chains(
    traces: Traces, keys: Keys, model: Model, threads: int | None
) -> Iterator[EncodedChains]:
    """Every chain in order, many at a time. A chain's encoding does not depend on the others."""

    domains = parse_traces(traces, threads=threads).labels

    def encode_batch(chains: Rows) -> EncodedChains:
        residues = slice(traces.offsets[chains[0]], traces.offsets[chains[-1] + 1])
        return _encode(traces.take(chains), keys[chains], domains[residues], model)

    batches = rows_in_groups(traces.lengths, _BATCH_RESIDUES)
    encoded = progress(thread_map(encode_batch, batches, threads), "Encoding", len(batches))
    return join_until(encoded, _BLOCK_RESIDUES)


def join_until(parts: Iterable[EncodedChains], residues: int) -> Iterator[EncodedChains]:
    """Join consecutive parts until they hold this many residues."""
    return map(EncodedChains.concatenate, batches_of(parts, lambda part: len(part.ca), residues))


def network_inputs(traces: Traces, contacts: Contacts, codebook: NearestMedoid) -> Inputs:
    """What the network is told of each residue and its contacts."""
    words = label_windows(contacts.windows, codebook)
    amino_acids = encode(traces.letters)
    return Inputs(contacts.features, words, contacts.partners, contacts.along, amino_acids)


def quantise(unit_vectors: Float32s) -> NDArray[np.int8]:
    """Unit vectors as bytes, in steps of 1/127."""
    return np.rint(unit_vectors * 127).astype(np.int8)


def _encode(traces: Traces, keys: Keys, domains: Int32s, model: Model) -> EncodedChains:
    parts = []
    for chains in rows_in_groups(traces.lengths, _NETWORK_RESIDUES):
        some = traces.take(chains)
        contacts = find_contacts(some)
        inputs = network_inputs(some, contacts, model.codebook)
        touched = touched_residues(contacts) + int(traces.offsets[chains[0]])
        parts.append((residue_vectors(model.network, inputs, COMPILED), touched))
    vectors, touched = map(np.concatenate, zip(*parts, strict=True))
    quantised = quantise(vectors)

    spans = find_spans(traces.offsets, domains, touched)
    pooled = max_pool(vectors, model.pooling.directions, spans.edges, spans.has_piece)
    profiles = span_profiles(pooled, model.pooling)
    traits = span_traits(quantised, traces.ca, spans, traces.lengths[spans.chain])
    return EncodedChains(
        keys=keys,
        lengths=traces.lengths,
        vectors=quantised,
        ca=traces.ca,
        amino_acids=encode(traces.letters),
        is_mirrored=handedness(traces) < MIRRORED,
        span_counts=np.bincount(spans.chain),
        segments=spans.segments,
        leaks=spans.leak,
        traits=traits,
        discounts=span_discounts(traits, model.discounting),
        profiles=profiles,
        profile_norms=int8_norms(profiles),
    )
