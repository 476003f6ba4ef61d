"""The different chains of a library, in an order that depends on their content alone."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldlex.cluster.coverage import smallest_domains
from foldlex.cluster.levels import Level
from foldlex.cluster.settings import ClusterSettings
from foldlex.cluster.tables import Clustering, tabulate
from foldlex.core.types import Rows
from foldlex.encoder.encoding import Block
from foldlex.index.library import Library
from foldlex.structures.skips import Cause


@dataclass(frozen=True)
class Chains:
    """Identical members of `library` are one item."""

    library: Library
    members: Rows  # (items,) the first of each by id
    item_of: Rows  # (members,)

    @classmethod
    def of(cls, library: Library) -> "Chains":
        ids = library.structures.ids
        by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__))
        keys, first = np.unique(library.keys[by_id], return_index=True)
        return cls(library, by_id[first], np.searchsorted(keys, library.keys))

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def encoding_of(self) -> Rows:
        """(items,)"""
        return self.library.encoding_of[self.members]

    @cached_property
    def item_of_encoding(self) -> Rows:
        items = np.full(len(self.library.encodings), -1)
        items[self.encoding_of] = np.arange(len(self))
        return items

    @cached_property
    def lengths(self) -> Rows:
        return self.library.lengths[self.encoding_of]

    def encodings(self, items: Rows) -> Block:
        return self.library.encodings.take(self.encoding_of[items])

    @cached_property
    def smallest_domains(self) -> NDArray[np.float64]:
        shards = self.library.encodings.shards
        return np.concatenate([smallest_domains(shard.block) for shard in shards])[self.encoding_of]

    @cached_property
    def unusable(self) -> list[str]:
        """The chains that were read, but are too short or disordered to compare."""
        failed = zip(*self.library.structures.failures(), strict=True)
        ids = {id_ for id_, cause in failed if cause in (Cause.TOO_SHORT, Cause.DISORDERED)}
        return sorted(ids - set(self.library.structures.ids))

    def tabulate(self, levels: list[Level], settings: ClusterSettings) -> Clustering:
        """Each unusable chain is a cluster of its own, without a score."""
        structures, alone = self.library.structures, len(self) + np.arange(len(self.unusable))
        ids, items = structures.ids + self.unusable, np.r_[self.item_of, alone]
        order = sorted(range(len(ids)), key=ids.__getitem__)
        levels = [_with_singletons(level, alone) for level in levels]
        found = tabulate(levels, [ids[row] for row in order], items[order])
        provenance = {"model": self.library.model.id, "settings": asdict(settings)}
        return Clustering(found.table, {**found.sides, "skipped": structures.skipped}, provenance)


def _with_singletons(level: Level, items: Rows) -> Level:
    unknown = np.full(len(items), np.nan)
    return replace(
        level,
        item=np.r_[level.item, items],
        cluster=np.r_[level.cluster, len(level.representatives) + np.arange(len(items))],
        score=np.r_[level.score, unknown],
        runner_up=np.r_[level.runner_up, np.full(len(items), -1)],
        next_score=np.r_[level.next_score, unknown],
        representatives=np.r_[level.representatives, items],
        of_rows={name: np.r_[values, unknown] for name, values in level.of_rows.items()},
        of_clusters={name: np.r_[values, unknown] for name, values in level.of_clusters.items()},
    )
