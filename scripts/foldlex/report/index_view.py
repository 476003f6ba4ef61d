"""What the report takes from an index: each chain's search profile, and superpositions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldlex.core.types import Rows
from foldlex.encoder.model import ModelSource, load_model
from foldlex.index.index import Index
from foldlex.index.sources import Searchable, as_index
from foldlex.search.alignments import Superpositions, superpose_pairs


@dataclass(frozen=True)
class IndexView:
    library: Index

    @classmethod
    def of(
        cls, source: "Searchable | Path", model: ModelSource, threads: int | None
    ) -> "IndexView":
        return cls(as_index(source, load_model(model), threads))

    @property
    def ids(self) -> list[str]:
        return self.library.structures.ids

    @property
    def accessions(self) -> list[str | None]:
        return self.library.structures.table["accession"].to_pylist()

    @property
    def provenance(self) -> dict[str, str]:
        return {"model": self.library.model.id, "structures": self.library.digest}

    def columns(self, members: Rows, names: list[str]) -> pa.Table:
        """Columns of the members' structures table."""
        return self.library.take(members).structures.table.select(names)

    def profiles(self, members: Rows) -> NDArray[np.int8]:
        """(members, size) of whole chains."""
        return self.library.encodings.whole_profiles(self.library.encoding_of[members])

    def superpose(
        self, targets: "IndexView", query: Rows, target: Rows, threads: int | None
    ) -> Superpositions:
        """Align these pairs of members as the search does. Quickest if like queries are near."""
        return superpose_pairs(self.library, targets.library, query, target, threads)
