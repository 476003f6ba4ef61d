"""Encode chains: a vector for each residue, and a profile for each span."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.byte_products import int8_norms
from foldlex.accel.cosines import MAX_VALUE
from foldlex.accel.nibbles import Packed, pack, unpack
from foldlex.core.amino_acids import encode
from foldlex.core.parallel import progress, thread_map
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
    def gather(cls, chains: Sequence[tuple["EncodedResidues", int]]) -> Self:
        """A copy of these chains, each given as its set and its row there."""
        slices = [(part, slice(*part.offsets[row : row + 2].tolist())) for part, row in chains]
        return cls(
            keys=np.array([part.keys[row] for part, row in chains], KEY_DTYPE),
            lengths=np.array([rows.stop - rows.start for _, rows in slices]),
            vectors=np.concatenate([part.vectors[rows] for part, rows in slices]),
            ca=np.concatenate([part.ca[rows] for part, rows in slices]),
            amino_acids=np.concatenate([part.amino_acids[rows] for part, rows in slices]),
        )


@dataclass(frozen=True)
class EncodedChains:
    """Some chains' spans and their profiles. A chain's first span is the whole of it."""

    keys: Keys  # (chains,)
    lengths: Rows  # (chains,) in confident residues
    is_mirrored: Mask  # (chains,) whether it is of the other hand than natural proteins
    span_counts: Rows  # (chains,)
    segments: Segments  # (spans, MAX_SEGMENTS, 2) counted within the chain
    leaks: Float32s  # (spans,) the share of a span's contacts that leave it
    traits: Float32s  # (spans, TRAITS)
    discounts: Float32s  # (spans,)
    packed_profiles: Packed  # (spans, size / 2)
    profile_norms: Float32s  # (spans,)

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def concatenate(cls, parts: Sequence["EncodedChains"]) -> Self:
        """The chains of `parts`, in turn."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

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

    def profiles(self, spans: Rows) -> NDArray[np.int8]:
        """(spans, size) the profiles of these spans."""
        return unpack(self.packed_profiles, spans)

    def take(self, chains: Rows) -> "EncodedChains":
        """A copy of these chains."""
        spans = self.spans_of(chains)
        return EncodedChains(
            keys=self.keys[chains],
            lengths=self.lengths[chains],
            is_mirrored=self.is_mirrored[chains],
            span_counts=self.span_counts[chains],
            segments=self.segments[spans],
            leaks=self.leaks[spans],
            traits=self.traits[spans],
            discounts=self.discounts[spans],
            packed_profiles=self.packed_profiles[spans],
            profile_norms=self.profile_norms[spans],
        )


class Encoded(NamedTuple):
    """All that the encoder makes of some chains."""

    chains: EncodedChains
    residues: EncodedResidues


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
) -> Iterator[Encoded]:
    """Every chain in order, many at a time. A chain's encoding does not depend on the others."""
    domains = parse_traces(traces, threads=threads).labels

    def encode_batch(chains: Rows) -> Encoded:
        residues = slice(traces.offsets[chains[0]], traces.offsets[chains[-1] + 1])
        return _encode(traces.take(chains), keys[chains], domains[residues], model)

    batches = rows_in_groups(traces.lengths, _BATCH_RESIDUES)
    return iter(progress(thread_map(encode_batch, batches, threads), "Encoding", len(batches)))


def encode_residues(traces: Traces, keys: Keys, model: Model) -> EncodedResidues:
    """The same residues as `encode_chains` gives, without the cost of domains and profiles."""
    vectors = np.concatenate([vectors for vectors, _ in _run_network(traces, model)])
    return _residues(traces, keys, vectors)


def no_residues(model: Model) -> EncodedResidues:
    """The residues of no chains."""
    vectors = np.empty((0, model.network["out"].shape[1]), np.float32)
    return _residues(Traces.from_arrays([]), np.empty(0, KEY_DTYPE), vectors)


def network_inputs(traces: Traces, contacts: Contacts, codebook: NearestMedoid) -> Inputs:
    """What the network is told of each residue and its contacts."""
    words = label_windows(contacts.windows, codebook)
    amino_acids = encode(traces.letters)
    return Inputs(contacts.features, words, contacts.partners, contacts.along, amino_acids)


def quantise(unit_vectors: Float32s) -> NDArray[np.int8]:
    """Unit vectors as bytes, in steps of 1/127."""
    return np.rint(unit_vectors * 127).clip(-MAX_VALUE, MAX_VALUE).astype(np.int8)


def _run_network(traces: Traces, model: Model) -> Iterator[tuple[Float32s, Contacts]]:
    """The residue vectors and the contacts of a few chains at a time."""
    for chains in rows_in_groups(traces.lengths, _NETWORK_RESIDUES):
        some = traces.take(chains)
        contacts = find_contacts(some)
        inputs = network_inputs(some, contacts, model.codebook)
        yield residue_vectors(model.network, inputs, COMPILED), contacts


def _residues(traces: Traces, keys: Keys, vectors: Float32s) -> EncodedResidues:
    amino_acids = encode(traces.letters)
    return EncodedResidues(keys, traces.lengths, quantise(vectors), traces.ca, amino_acids)


def _encode(traces: Traces, keys: Keys, domains: Int32s, model: Model) -> Encoded:
    parts, first = [], 0
    for vectors, contacts in _run_network(traces, model):
        parts.append((vectors, touched_residues(contacts) + first))
        first += len(vectors)
    vectors, touched = map(np.concatenate, zip(*parts, strict=True))
    residues = _residues(traces, keys, vectors)

    spans = find_spans(traces.offsets, domains, touched)
    pooled = max_pool(vectors, model.pooling.directions, spans.edges, spans.has_piece)
    profiles = span_profiles(pooled, model.pooling)
    traits = span_traits(residues.vectors, traces.ca, spans, traces.lengths[spans.chain])
    chains = EncodedChains(
        keys=keys,
        lengths=traces.lengths,
        is_mirrored=handedness(traces) < MIRRORED,
        span_counts=np.bincount(spans.chain),
        segments=spans.segments,
        leaks=spans.leak,
        traits=traits,
        discounts=span_discounts(traits, model.discounting),
        packed_profiles=pack(profiles),
        profile_norms=int8_norms(profiles),
    )
    return Encoded(chains, residues)
