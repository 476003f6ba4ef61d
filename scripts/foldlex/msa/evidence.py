"""What speaks for and against two residues of a pair of chains belonging in one column.

`align_pairs` gives the best path. Near it, every pair of residues is described by their vectors,
their amino acids and how they lie once superposed: both as whole chains, and stretch by stretch,
which follows a domain across a hinge.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import padded
from foldlex.align.pairs import align_pairs
from foldlex.align.superposition import PAIRED_ROWS, PRESENT, WEIGHT, fit
from foldlex.core.amino_acids import UNKNOWN, encode
from foldlex.core.types import Float32s, Mask, Rows
from foldlex.encoder.encoding import EncodedResidues
from foldlex.encoder.model import Model
from foldlex.msa.paths import Band
from foldlex.structures.traces import MAX_BOND

BAND = 6  # How many residues a path may stray from the sure cells of the best one.
STRETCH = 3  # So many consecutive residues share one local superposition,
REACH = 12.0  # which rests on the aligned pairs within about so many Å of them.
LOCAL_RADIUS = 3.5  # The distance in Å at which a pair's closeness is one half in it.
NEIGHBOURHOOD = 10.0  # Å; the residues so near to one tell how buried it is.
CELL_FEATURES, TRAITS, FITS = 12, 9, 4  # For a cell; for each of its residues, alone and aligned.
FEATURES = CELL_FEATURES + 2 * (TRAITS + FITS)


class WholeChain(NamedTuple):
    """Every residue of a chain, masked or not."""

    ca: Float32s  # (residues, 3) in Å
    amino_acids: NDArray[np.uint8]  # (residues,)
    confident: Mask  # (residues,)
    vectors: Float32s  # (residues, depth) of length 1; zero where masked
    directions: Float32s  # (residues, 2, 3) the trace's unit tangent and normal
    traits: Float32s  # (residues, TRAITS) what makes a gap beside a residue likely

    @classmethod
    def of(
        cls,
        ca: Float32s,
        amino_acids: NDArray[np.uint8],
        confident: Mask,
        vectors: NDArray[np.int8],
    ) -> "WholeChain":
        """`vectors` are the encoder's, which only the confident residues have."""
        unit = np.zeros((len(ca), vectors.shape[1]), np.float32)
        unit[confident] = _unit(vectors.astype(np.float32))
        before, after = np.diff(ca, axis=0, prepend=ca[:1]), np.diff(ca, axis=0, append=ca[-1:])
        directions = _unit(np.stack([before + after, before - after], axis=1))
        traits = _traits(ca, amino_acids, confident)
        return cls(ca.copy(), amino_acids.copy(), confident.copy(), unit, directions, traits)


class Evidence(NamedTuple):
    """Two chains, superposed, with the cells in which they may align."""

    first: WholeChain  # Moved onto the second stretch by stretch.
    rigid_ca: Float32s  # The first, moved onto the second as a whole.
    second: WholeChain
    partners: Rows  # For each of the first's residues, the second's on the best path, or -1.
    fits: tuple[Float32s, Float32s]  # For each chain, (residues, FITS) how well that path fits.
    band: Band

    def features(self, rows: Rows, columns: Rows, substitution: Float32s) -> Float32s:
        """(cells, FEATURES) for these cells. They mean nothing where a residue is masked."""
        features = np.empty((len(rows), FEATURES), np.float32)
        _describe_cells(self, rows, columns, substitution, features)
        return features


def gather_evidence(
    encoded: EncodedResidues, chains: Sequence[WholeChain], pairs: Rows, model: Model
) -> Iterator[Evidence]:
    """The evidence for each of `pairs` (n, 2) of `chains`, whose confident parts are `encoded`."""
    rigid = align_pairs(encoded, encoded, pairs, model.scoring, model.substitution)
    # Without superposing, a path also runs through the domains beyond a hinge or a linker.
    unrefined = model.scoring._replace(refinements=0)
    flexible = align_pairs(encoded, encoded, pairs, unrefined, model.substitution)
    for pair, (one, other) in enumerate(pairs):
        a, b = chains[one], chains[other]
        in_a, in_b = np.flatnonzero(a.confident), np.flatnonzero(b.confident)
        paths = [
            each.path[each.offsets[pair] : each.offsets[pair + 1]] for each in (rigid, flexible)
        ]
        path, loose = (np.stack([in_a[each[:, 0]], in_b[each[:, 1]]]) for each in paths)
        partners = np.full(len(a.ca), -1)
        partners[path[0]] = path[1]
        agreed = partners[loose[0]] == loose[1]
        band = _band_around(loose[0, agreed], loose[1, agreed], len(a.ca), len(b.ca))

        bent = _bent_onto(a, b, *np.concatenate([path, loose[:, ~agreed]], axis=1))
        rotation, shift = rigid.transform[pair, :, :3], rigid.transform[pair, :, 3]
        yield Evidence(bent, (a.ca - shift) @ rotation, b, partners, _fits(bent, b, *path), band)


def _unit(vectors: Float32s) -> Float32s:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)


def _traits(ca: Float32s, amino_acids: NDArray[np.uint8], confident: Mask) -> Float32s:
    """How extended, bent, broken and buried the trace is; Gly, Pro or Cys; nearness to each end."""
    position = np.arange(len(ca))

    def span(start: int, stop: int) -> Float32s:
        ends = (ca[(position + step).clip(0, len(ca) - 1)] for step in (start, stop))
        return np.linalg.norm(np.subtract(*ends), axis=1)

    traits = [
        np.minimum(span(-2, 2) / 10, 1.5) - 1,  # A typical value becomes 0.
        np.minimum(span(-1, 1) / 6, 1.5) - 1,
        np.maximum(span(-1, 0), span(0, 1)) > MAX_BOND,
        _count_neighbours(ca.copy(), ca[confident].T.copy()) / 18 - 1,
        *(amino_acids == code for code in encode("GPC")),
        3 / (3 + position),
        3 / (3 + position[::-1]),
    ]
    return np.stack(traits, axis=1, dtype=np.float32)


def _band_around(in_a: Rows, in_b: Rows, rows: int, columns: int) -> Band:
    """Before the first of these cells, after the last and between distant ones, all are in it."""
    row = np.arange(rows)
    first = np.append(0, in_b)[np.searchsorted(in_a, row - BAND, "right")]
    stop = np.append(in_b + 1, columns)[np.searchsorted(in_a, row + BAND)]
    return Band(first, stop)


def _fits(a: WholeChain, b: WholeChain, in_a: Rows, in_b: Rows) -> tuple[Float32s, Float32s]:
    """A residue's closeness to its partner, the mean around it, the identity, and their cosine."""
    closeness = 1 / (1 + np.square(a.ca[in_a] - b.ca[in_b]).sum(axis=1) / LOCAL_RADIUS**2)
    cosines = np.einsum("ij,ij->i", a.vectors[in_a], b.vectors[in_b])
    letters = a.amino_acids[in_a]
    identical = np.count_nonzero((letters == b.amino_acids[in_b]) & (letters != UNKNOWN))
    fits = np.zeros((len(a.ca), FITS), np.float32), np.zeros((len(b.ca), FITS), np.float32)
    for each, aligned in zip(fits, (in_a, in_b), strict=True):
        each[aligned, 0] = closeness
        each[:, 1] = np.convolve(each[:, 0], np.full(21, 1 / 21))[10:-10]
        each[:, 2] = identical / len(in_a)
        each[aligned, 3] = cosines
    return fits


def _bent_onto(a: WholeChain, b: WholeChain, in_a: Rows, in_b: Rows) -> WholeChain:
    """`a` with each short stretch moved onto `b` by the aligned pairs around that stretch."""
    count = len(in_a)
    paired = np.zeros((PAIRED_ROWS, padded(count)), np.float32)
    paired[:3, :count], paired[3:6, :count] = a.ca[in_a].T, b.ca[in_b].T
    trust = np.maximum(np.einsum("ij,ij->i", a.vectors[in_a], b.vectors[in_b]), np.float32(0.1))
    bent = a._replace(ca=a.ca.copy(), directions=a.directions.copy())
    _bend(a, paired, trust, np.empty((3, 4), np.float32), bent)
    return bent


@compiled()
def _count_neighbours(ca: Float32s, others: Float32s) -> Float32s:
    """How many of `others` (3, n) are within `NEIGHBOURHOOD` of each residue."""
    counts = np.empty(len(ca), np.float32)
    for i in range(len(ca)):
        count = 0
        for j in range(others.shape[1]):
            dx, dy, dz = others[0, j] - ca[i, 0], others[1, j] - ca[i, 1], others[2, j] - ca[i, 2]
            count += dx * dx + dy * dy + dz * dz < NEIGHBOURHOOD**2
        counts[i] = count
    return counts


@compiled(error_model="numpy")
def _bend(
    chain: WholeChain, paired: Float32s, trust: Float32s, transform: Float32s, out: WholeChain
) -> None:
    ca, one = chain.ca, np.float32(1)
    for start in range(0, len(ca), STRETCH):
        stop = min(start + STRETCH, len(ca))
        middle = (start + stop) // 2
        x, y, z = ca[middle, 0], ca[middle, 1], ca[middle, 2]
        for n in range(len(trust)):
            dx, dy, dz = paired[0, n] - x, paired[1, n] - y, paired[2, n] - z
            far = (dx * dx + dy * dy + dz * dz) * np.float32(REACH**-2)
            paired[PRESENT, n] = trust[n] / (one + far * far)
            paired[WEIGHT, n] = paired[PRESENT, n] * paired[PRESENT, n]
        fit(paired, len(trust), np.int64(3), LOCAL_RADIUS, transform)
        for i in range(start, stop):
            for k in range(3):
                position, tangent, normal = transform[k, 3], np.float32(0), np.float32(0)
                for axis in range(3):
                    position += transform[k, axis] * ca[i, axis]
                    tangent += transform[k, axis] * chain.directions[i, 0, axis]
                    normal += transform[k, axis] * chain.directions[i, 1, axis]
                out.ca[i, k] = position
                out.directions[i, 0, k], out.directions[i, 1, k] = tangent, normal


@compiled(fastmath={"reassoc", "contract"}, error_model="numpy")
def _describe_cells(
    pair: Evidence, rows: Rows, columns: Rows, substitution: Float32s, out: Float32s
) -> None:
    a, b, rigid_ca, (a_fits, b_fits) = pair.first, pair.second, pair.rigid_ca, pair.fits
    for cell in range(len(rows)):
        i, j = np.uintp(rows[cell]), np.uintp(columns[cell])
        cosine = rigid = local = along = tangent = normal = np.float32(0)
        for k in range(b.vectors.shape[1]):
            cosine += a.vectors[i, k] * b.vectors[j, k]
        for k in range(3):
            rigid += (rigid_ca[i, k] - b.ca[j, k]) ** 2
            local += (a.ca[i, k] - b.ca[j, k]) ** 2
            along += (a.ca[i, k] - b.ca[j, k]) * (a.directions[i, 0, k] + b.directions[j, 0, k])
            tangent += a.directions[i, 0, k] * b.directions[j, 0, k]
            normal += a.directions[i, 1, k] * b.directions[j, 1, k]
        one, other = a.amino_acids[i], b.amino_acids[j]
        out[cell, 0] = substitution[one, other] / 4
        out[cell, 1] = one == other and one != UNKNOWN
        out[cell, 2] = cosine
        out[cell, 3], out[cell, 4] = _closeness(rigid, 2), _closeness(rigid, 6)
        out[cell, 5], out[cell, 6] = _closeness(local, 2), _closeness(local, 6)
        out[cell, 7] = _closeness(along * along, 5)  # A shift along the chain is one of register.
        out[cell, 8], out[cell, 9] = tangent, normal
        out[cell, 10] = pair.partners[i] == columns[cell]
        out[cell, 11] = cosine * cosine
        for k in range(TRAITS):
            at = CELL_FEATURES + 2 * k
            out[cell, at], out[cell, at + 1] = a.traits[i, k], b.traits[j, k]
        for k in range(FITS):
            at = CELL_FEATURES + 2 * (TRAITS + k)
            out[cell, at], out[cell, at + 1] = a_fits[i, k], b_fits[j, k]


@compiled(inline="always")
def _closeness(square: np.float32, radius: float) -> np.float32:
    return np.float32(radius * radius) / (np.float32(radius * radius) + square)
