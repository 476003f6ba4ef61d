"""The different chains of a index, in an order that depends on their content alone."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldlex.cluster.coverage import smallest_domains
from foldlex.cluster.levels import Level
from foldlex.cluster.settings import ClusterSettings
from foldlex.cluster.tables import Clustering, tabulate
from foldlex.core.types import Rows
from foldlex.encoder.encoding import EncodedChains
from foldlex.index.index import Index
from foldlex.structures.skips import Cause


@dataclass(frozen=True)
class Chains:
    """Identical members of `index` are one item."""

    index: Index
    members: Rows  # (items,) the first of each by id
    item_of: Rows  # (members,)

    @classmethod
    def of(cls, index: Index) -> "Chains":
        ids = index.structures.ids
        by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__))
        keys, first = np.unique(index.keys[by_id], return_index=True)
        return cls(index, by_id[first], np.searchsorted(keys, index.keys))

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def encoding_of(self) -> Rows:
        """(items,)"""
        return self.index.encoding_of[self.members]

    @cached_property
    def item_of_encoding(self) -> Rows:
        items = np.full(len(self.index.encodings), -1)
        items[self.encoding_of] = np.arange(len(self))
        return items

    @cached_property
    def lengths(self) -> Rows:
        return self.index.lengths[self.members]

    def encodings(self, items: Rows) -> EncodedChains:
        return self.index.encodings.take(self.encoding_of[items])

    @cached_property
    def smallest_domains(self) -> NDArray[np.float64]:
        shards = self.index.encodings.shards
        return np.concatenate([smallest_domains(shard.chains) for shard in shards])[
            self.encoding_of
        ]

    @cached_property
    def unusable(self) -> list[str]:
        """The chains that were read, but are too short or disordered to compare."""
        failed = zip(*self.index.structures.failures(), strict=True)
        ids = {id_ for id_, cause in failed if cause in (Cause.TOO_SHORT, Cause.DISORDERED)}
        return sorted(ids - set(self.index.structures.ids))

    def tabulate(self, levels: list[Level], settings: ClusterSettings) -> Clustering:
        """Each unusable chain is a cluster of its own, without a score."""
        structures, alone = self.index.structures, len(self) + np.arange(len(self.unusable))
        ids, items = structures.ids + self.unusable, np.r_[self.item_of, alone]
        order = sorted(range(len(ids)), key=ids.__getitem__)
        levels = [_with_singletons(level, alone) for level in levels]
        found = tabulate(levels, [ids[row] for row in order], items[order])
        provenance = {"model": self.index.model.id, "settings": asdict(settings)}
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
