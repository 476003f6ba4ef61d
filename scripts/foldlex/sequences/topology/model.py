"""A trained topology model, and its file."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.dense import aligned
from foldlex.core.errors import InputError
from foldlex.core.types import Float32s
from foldlex.io.arrays import read_arrays, write_arrays
from foldlex.sequences.topology.network import CHAIN, TERMINUS, Parameters, parameter_shapes

SHIPPED = Path(__file__).parents[2] / "models" / "topology.npz"
FORMAT = 1
SHAPES = {"members": parameter_shapes(CHAIN, TERMINUS), "cleavers": parameter_shapes(TERMINUS)}


class Networks(NamedTuple):
    members: tuple[Parameters, ...]  # Their scores for the grammar are averaged.
    cleavers: tuple[Parameters, ...]  # They only place the cleavage site of a signal peptide.


@dataclass(frozen=True)
class TopologyModel:
    networks: Networks
    # The slope on the evidence, that on the log length and the intercept of two logistic
    # decisions: "has a signal peptide" and "has a helix".
    decisions: Float32s  # (2, 3)

    def _arrays(self) -> dict[str, NDArray]:
        stacked = {
            f"{kind}.{name}": np.stack([parameters[name] for parameters in ensemble])
            for kind, ensemble in self.networks._asdict().items()
            for name in SHAPES[kind]
        }
        return {"format": np.array(FORMAT), "decisions": self.decisions, **stacked}

    @cached_property
    def id(self) -> str:
        content = b"".join(array.tobytes() for _, array in sorted(self._arrays().items()))
        return hashlib.blake2b(content, digest_size=6).hexdigest()

    def save(self, path: Path) -> None:
        write_arrays(path, self._arrays())


def load_model(path: Path | str | None = None) -> TopologyModel:
    """A model that `foldlex train-topology` wrote, by default the one that ships."""
    if path is None:
        return _shipped()
    try:
        arrays = read_arrays(Path(path))
        if arrays["format"] > FORMAT:
            raise InputError("it was written by a later foldlex; upgrade to that")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise InputError("some of its weights are not numbers")
        networks = Networks(**{kind: _ensemble(arrays, kind) for kind in SHAPES})
        return TopologyModel(networks, arrays["decisions"].reshape(2, 3))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a topology model that can be used: {error}") from error


def _ensemble(arrays: dict[str, NDArray], kind: str) -> tuple[Parameters, ...]:
    """Reshaping checks the sizes, which the kernels do not."""
    size = max(len(arrays[f"{kind}.bumps"]), 1)
    own = {name: arrays[f"{kind}.{name}"].reshape(size, *to) for name, to in SHAPES[kind].items()}
    return tuple({name: aligned(array[k]) for name, array in own.items()} for k in range(size))


@cache
def _shipped() -> TopologyModel:
    return load_model(SHIPPED)
