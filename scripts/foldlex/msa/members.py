"""The chains of a multiple alignment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldlex.core.amino_acids import encode
from foldlex.core.types import Float64s
from foldlex.encoder.encoding import EncodedResidues
from foldlex.index.index import Index
from foldlex.msa.evidence import WholeChain
from foldlex.structures.schema import masked_by_residue


@dataclass(frozen=True)
class Members:
    """The members of an index, with what aligning them needs."""

    index: Index

    @classmethod
    def in_content_order(cls, index: Index) -> "Members":
        """Sorted by their content, so that no result depends on their order or their names."""
        sequences = index.structures.table["sequence"].to_pylist()
        keys = list(zip(index.keys.tolist(), sequences, index.structures.ids, strict=True))
        return cls(index.take(np.array(sorted(range(len(index)), key=keys.__getitem__))))

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def encoded(self) -> EncodedResidues:
        """Their confident residues."""
        return self.index.residues(self.index.encoding_of)

    @cached_property
    def chains(self) -> list[WholeChain]:
        """All their residues."""
        numbering, encoded = self.index.numbering, self.encoded
        confident = ~masked_by_residue(self.index.structures.table, numbering.offsets)
        amino_acids = encode(numbering.letters)
        amino_acids[confident] = encoded.amino_acids  # There, a placeholder sequence is unknown.
        whole = (numbering.ca, amino_acids, confident)
        parts = [np.split(each, numbering.offsets[1:-1]) for each in whole]
        return list(map(WholeChain.of, *parts, np.split(encoded.vectors, encoded.offsets[1:-1])))

    @cached_property
    def similarity(self) -> Float64s:
        """(members, members) the cosine of their profiles."""
        profiles = self.index.encodings.whole_profiles(self.index.encoding_of).astype(np.float64)
        products = profiles @ profiles.T  # Whole numbers, so exact on any number of threads.
        lengths = np.sqrt(products.diagonal())
        return products / np.outer(lengths, lengths)
