"""A search model: everything that a score depends on, besides the two structures."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.dense import aligned
from foldlex.align.smith_waterman import Scoring
from foldlex.core.errors import InputError
from foldlex.core.types import Float32s
from foldlex.encoder.calibration import Calibration
from foldlex.encoder.discounts import Discounting
from foldlex.encoder.pooling import Pooling
from foldlex.io.arrays import read_arrays, write_arrays
from foldlex.methods.nearest import NearestMedoid
from foldlex.search.settings import MODES, Mode

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "models" / "search.npz"


class Ranking(NamedTuple):
    """Which pairs of spans are aligned, and how an alignment becomes a score."""

    least_cosine: float = 0.07
    span_cost: float = 0.01  # Off the cosine for each span that is not a whole chain ...
    trimming_cost: float = 0.03  # ... up to this more if it leaves out little ...
    leak_cost: float = 0.2  # ... and this times the share of its contacts that leave it.
    length_cost: float = 0.1  # Of two pairs of spans, the one of like lengths is tried first.
    substitution_weight: float = 0.15
    length_power: float = 0.21
    cosine_weight: float = 9.0
    half_score: float = 10.0  # The strength that maps to a score of one half.
    least_repeat: float = 0.5  # The score from which further copies are looked for.


@dataclass(frozen=True)
class Model:
    medoids: Float32s  # (words, 25) contact windows
    network: Mapping[str, Float32s]
    pooling: Pooling
    substitution: Float32s  # (21, 21) between amino acids; 0 for an unknown one
    calibration: Mapping[Mode, Calibration] = field(default_factory=dict)
    scoring: Scoring = field(default_factory=Scoring)
    ranking: Ranking = field(default_factory=Ranking)
    discounting: Discounting = field(default_factory=Discounting)
    training: Mapping[str, Any] = field(default_factory=dict)  # How it was made.

    @cached_property
    def codebook(self) -> NearestMedoid:
        return NearestMedoid(self.medoids)

    @cached_property
    def id(self) -> str:
        digest = hashlib.sha256(json.dumps([self.scoring, self.ranking, self.discounting]).encode())
        for _, array in sorted(self._arrays().items()):
            digest.update(np.ascontiguousarray(array, np.float32).data)
        return digest.hexdigest()[:16]

    def _arrays(self) -> dict[str, NDArray[np.floating]]:
        groups: dict[str, Mapping[str, Any]] = {
            "network": self.network,
            "pooling": self.pooling._asdict(),
            **{mode: curves._asdict() for mode, curves in self.calibration.items()},
        }
        named = {f"{group}.{name}": a for group in groups for name, a in groups[group].items()}
        return {"medoids": self.medoids, "substitution": self.substitution, **named}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write plain NumPy arrays and a JSON header."""
        header = {
            "kind": "search model",
            "format": FORMAT,
            "scoring": self.scoring._asdict(),
            "ranking": self.ranking._asdict(),
            "discounting": self.discounting._asdict(),
            "training": self.training,
        }
        arrays: dict[str, Any] = {k: np.asarray(a, np.float32) for k, a in self._arrays().items()}
        write_arrays(Path(path), {"header": json.dumps(header), **arrays})


ModelSource: TypeAlias = Model | str | os.PathLike[str] | None


def load_model(source: ModelSource = None) -> Model:
    """The model in a file that `Model.save` wrote; by default, the one that foldlex ships."""
    if isinstance(source, Model):
        return source
    return _shipped() if source is None else _read(Path(source))


@cache
def _shipped() -> Model:
    return _read(SHIPPED)


def _read(path: Path) -> Model:
    def group(prefix: str) -> dict[str, Float32s]:
        names = [name for name in file if name.startswith(f"{prefix}.")]
        return {name.partition(".")[2]: aligned(file[name]) for name in names}

    try:
        file = read_arrays(path)
        header = json.loads(file["header"].item())
        if header["format"] <= FORMAT:
            return Model(
                file["medoids"],
                group("network"),
                Pooling(**group("pooling")),
                file["substitution"],
                {mode: Calibration(**group(mode)) for mode in MODES},
                Scoring(**header["scoring"]),
                Ranking(**header["ranking"]),
                Discounting(**header["discounting"]),
                header["training"],
            )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a search model from foldlex train") from error
    raise InputError(f"{path} was written by a later foldlex; upgrade to use it")
