"""HOMSTRAD's families with their reference alignments, whole or made harder."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldlex import Structures, read_structures
from foldlex.train.augmentation import Chain, extended

FOREIGN, LINKER = -1, -2  # In place of a column: of an unrelated domain, or of a masked linker.


class Family(NamedTuple):
    name: str
    chains: list[Chain]
    columns: list[np.ndarray]  # For each chain, each residue's column in the reference.

    @property
    def ids(self) -> list[str]:
        return [f"m{n:04}" for n in range(len(self.chains))]

    def structures(self) -> Structures:
        frame = pd.DataFrame({"id": self.ids})
        frame["sequence"] = [chain.letters.tobytes().decode() for chain in self.chains]
        frame["ca"] = [chain.ca for chain in self.chains]
        if not any(LINKER in each for each in self.columns):
            return Structures.from_frame(frame)
        frame["plddt"] = [np.where(each == LINKER, 30.0, 90.0) for each in self.columns]
        return read_structures(Structures.from_frame(frame), min_plddt=50)


def read_families(data: Path, split: str, min_size: int) -> list[Family]:
    table = pd.read_parquet(data / "homstrad_families.parquet").query("split == @split")
    families = []
    for name, rows in table.groupby("family"):
        if len(rows) >= min_size:
            chains = [
                Chain(
                    ca.reshape(-1, 3), np.frombuffer(text.encode(), np.uint8), np.zeros(len(text))
                )
                for ca, text in zip(rows.ca, rows.sequence, strict=True)
            ]
            families.append(Family(name, chains, [each.astype(int) for each in rows.column]))
    return families


def disturbed(family: Family, others: list[Family], rng, masks: bool = True) -> Family:
    """Each member but the first may be cut to a half; any may get an unrelated domain at one end.

    The domain is a small one of `others`, and half the time hangs on a masked linker.
    """
    donors = [
        each.chains[0]
        for each in others
        if 50 < len(each.columns[0]) < 150 and each.name != family.name
    ]
    donors = [donors[n] for n in rng.permutation(len(donors))]
    chains, columns = [], []
    for chain, column in zip(family.chains, family.columns, strict=True):
        direction = slice(None, None, rng.choice([1, -1]))
        chain, column = chain.take(direction), column[direction]
        if chains and rng.random() < 1 / 3:
            kept = slice(max(len(column) // 2, 30))
            chain, column = chain.take(kept), column[kept]
        if rng.random() < 1 / 2:
            parts = {FOREIGN: donors.pop().take(direction)}
            if masks and rng.random() < 1 / 2:
                parts = {LINKER: donors[0].fragment(10, 40, rng).unfolded(rng), **parts}
            for mark, part in parts.items():
                chain = extended(chain, part, rng, tries=30)
                column = np.append(column, np.full(len(part.ca), mark))
        chains.append(chain.take(direction))
        columns.append(column[direction])
    return Family(family.name, chains, columns)
