"""A search model: everything that a score depends on, besides the two structures."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from foldlex.accel.dense import aligned
from foldlex.core.errors import InputError
from foldlex.core.types import Float32s, Floats, PathLike
from foldlex.domains.model import load_parser
from foldlex.encoder.calibration import Calibration
from foldlex.encoder.discounts import Discounting
from foldlex.encoder.formats import model_digest, upgrade_format_1
from foldlex.encoder.parameters import MODES, SCORING_VERSION, Neighbourhood, Ranking, Scoring
from foldlex.encoder.pooling import Pooling
from foldlex.io.arrays import read_arrays, write_arrays
from foldlex.methods.nearest import NearestMedoid

FORMAT = 2
SHIPPED = Path(__file__).parents[1] / "models" / "search.npz"
_SHIPPED_BEFORE = ("ba563d0bbd72bc09",)  # The ids of the models of earlier releases.

# Raise this whenever a change to contacts, spans, the network or pooling moves an encoding. Indexes
# store encodings under it, and tests/search/test_quality.py fails if they move without it.
ENCODER_VERSION = 5

_PARAMETERS: dict[str, Any] = {
    "scoring": Scoring,
    "ranking": Ranking,
    "discounting": Discounting,
    "neighbourhood": Neighbourhood,
}


@dataclass(frozen=True)
class Model:
    """A trained encoder, with the parameters and statistics that turn its output into hits."""

    medoids: Float32s  # (words, 25) the contact windows that stand for the words
    network: Mapping[str, Float32s]  # The weights, by name.
    pooling: Pooling
    substitution: Float32s  # (21, 21) between amino acids; 0 for an unknown one
    # For each mode, and under "neighbours" for alignments that are weighed by their neighbours.
    calibration: Mapping[str, Calibration] = field(default_factory=dict)
    scoring: Scoring = field(default_factory=Scoring)
    ranking: Ranking = field(default_factory=Ranking)
    discounting: Discounting = field(default_factory=Discounting)
    neighbourhood: Neighbourhood = field(default_factory=Neighbourhood)
    training: Mapping[str, Any] = field(default_factory=dict)  # How it was made.
    replaces: tuple[str, ...] = ()  # The ids of earlier models, whose indexes it may encode anew.

    @cached_property
    def codebook(self) -> NearestMedoid:
        """Finds the word of a contact window."""
        return NearestMedoid(self.medoids)

    @cached_property
    def id(self) -> str:
        """A digest of the whole model, which results record as their provenance."""
        return model_digest([getattr(self, name) for name in _PARAMETERS], self._arrays())

    @cached_property
    def encoder_id(self) -> str:
        """Equal for models that encode a chain alike, however they score or are calibrated."""
        parameters = [ENCODER_VERSION, load_parser().id, self.discounting]
        return model_digest(parameters, self._encoder_arrays())

    @cached_property
    def scoring_id(self) -> str:
        """Equal for models that give a pair the same score, however they are calibrated."""
        parameters = [SCORING_VERSION, self.encoder_id, self.scoring, self.ranking]
        return model_digest(parameters, {"substitution": self.substitution})

    def save(self, path: PathLike) -> None:
        """Write the model as plain NumPy arrays and a JSON header, in one .npz file."""
        header = {
            "kind": "search model",
            "format": FORMAT,
            **{name: getattr(self, name)._asdict() for name in _PARAMETERS},
            "training": self.training,
            "replaces": self.replaces,
        }
        arrays: dict[str, Any] = {k: np.asarray(a, np.float32) for k, a in self._arrays().items()}
        write_arrays(Path(path), {"header": json.dumps(header), **arrays})

    def _encoder_arrays(self) -> dict[str, Floats]:
        return {
            "medoids": self.medoids,
            **_prefixed("network", self.network),
            **_prefixed("pooling", self.pooling._asdict()),
        }

    def _arrays(self) -> dict[str, Floats]:
        arrays = {**self._encoder_arrays(), "substitution": self.substitution}
        for mode, curves in self.calibration.items():
            arrays |= _prefixed(mode, curves._asdict())
        return arrays


ModelSource: TypeAlias = Model | PathLike | None


def load_model(source: ModelSource = None) -> Model:
    """The model in a file that `Model.save` wrote; by default, the one that foldlex ships."""
    if isinstance(source, Model):
        return source
    return _shipped() if source is None else _read(Path(source))


@cache
def _shipped() -> Model:
    return replace(_read(SHIPPED), replaces=_SHIPPED_BEFORE)


def _read(path: Path) -> Model:
    def group(prefix: str) -> dict[str, Float32s]:
        names = [name for name in file if name.startswith(f"{prefix}.")]
        return {name.partition(".")[2]: aligned(file[name]) for name in names}

    try:
        file: dict[str, Any] = dict(read_arrays(path))
        header = json.loads(file.pop("header").item())
        if header["format"] == 1:
            upgrade_format_1(header, file)
        if header["format"] <= FORMAT:
            searches = [name for name in (*MODES, "neighbours") if name in MODES or group(name)]
            return Model(
                file["medoids"],
                group("network"),
                Pooling(**group("pooling")),
                file["substitution"],
                {name: Calibration(**group(name)) for name in searches},
                **{name: kind(**header[name]) for name, kind in _PARAMETERS.items()},
                training=header["training"],
                replaces=tuple(header["replaces"]),
            )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a search model from foldlex train") from error
    raise InputError(f"{path} was written by a later foldlex; upgrade to use it")


def _prefixed(prefix: str, arrays: Mapping[str, Floats]) -> dict[str, Floats]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}
