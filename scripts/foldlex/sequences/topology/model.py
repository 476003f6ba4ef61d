"""A trained topology model, and its file."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.dense import aligned
from foldlex.accel.simd import LANES
from foldlex.core.errors import InputError
from foldlex.core.types import Float32s, PathLike
from foldlex.io.arrays import read_arrays, write_arrays
from foldlex.sequences.annotated import SIGNAL_TYPES
from foldlex.sequences.topology.grammar import COLUMNS
from foldlex.sequences.topology.network import (
    BARREL_COLUMNS,
    BUMPS,
    HEAD_OUTPUTS,
    PADDING,
    STRIDE,
    Member,
    Network,
)

SHIPPED = Path(__file__).parents[2] / "models" / "topology.npz"
FORMAT = 4

Arrays = dict[str, NDArray]


class Networks(NamedTuple):
    """All the networks of a model. The answers of those in one tuple are averaged."""

    screen: Member  # Small. It reads every protein, and the others only those that it picks.
    members: tuple[Member, ...]
    signals: tuple[Network, ...]  # They score each type and length of signal peptide.
    barrels: tuple[Network, ...]  # Empty if the model was trained without barrels.


class Calibration(NamedTuple):
    """The coefficients of the regressions that turn the networks' evidence into probabilities."""

    # On the log odds by the grammar, those by the signal networks, the core's cost and the log of
    # its place, how plainly there is a helix or none, and 1.
    signal: Float32s
    # On the log probability by the grammar and the signal networks' score; then a share of doubt.
    site: Float32s
    # On the log odds by the grammar, how far they are due to an anchor, whether there is a signal
    # peptide, the log length, and 1.
    helix: Float32s
    barrel: Float32s  # On the barrel networks' score, the probability of a signal peptide, and 1.


@dataclass(frozen=True)
class TopologyModel:
    """What `foldlex train-topology` learns."""

    networks: Networks
    calibration: Calibration
    # When helices are placed, these are taken from the log weight of each, and of each of its
    # residues. A penalty on the helix itself would favour one long helix over a hairpin of two.
    helix_penalty: float = -1.25
    residue_penalty: float = 0.18

    @property
    def signal_types(self) -> tuple[str | None, ...]:
        """The types of signal peptide that it tells apart; (None,) if it has only one."""
        return SIGNAL_TYPES if len(self.networks.signals[0].bumps) > 1 else (None,)

    @cached_property
    def id(self) -> str:
        """A short digest of the weights."""
        content = b"".join(array.tobytes() for _, array in sorted(self._arrays().items()))
        return hashlib.blake2b(content, digest_size=6).hexdigest()

    def save(self, path: Path) -> None:
        """Write the file that `load_model` reads."""
        write_arrays(path, self._arrays())

    def _arrays(self) -> Arrays:
        arrays = {
            "format": np.array(FORMAT),
            "helix_penalty": np.array(self.helix_penalty),
            "residue_penalty": np.array(self.residue_penalty),
        }
        arrays |= {f"calibration.{name}": row for name, row in self.calibration._asdict().items()}
        for name, network in _named(self.networks):
            arrays |= {f"{name}.embedding": network.embedding, f"{name}.bumps": network.bumps}
            for k, (weights, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
                arrays |= {f"{name}.{k}.weights": weights, f"{name}.{k}.bias": bias}
        return arrays


def _named(networks: Networks) -> Iterator[tuple[str, Network]]:
    """Each network with its name in the file, where the screen is the first member."""
    for k, member in enumerate((networks.screen, *networks.members)):
        yield from ((f"chain.{k}", member.chain), (f"terminus.{k}", member.terminus))
    yield from ((f"signal.{k}", network) for k, network in enumerate(networks.signals))
    yield from ((f"barrel.{k}", network) for k, network in enumerate(networks.barrels))


def load_model(path: PathLike | None = None) -> TopologyModel:
    """A model that `foldlex train-topology` wrote, by default the one that ships."""
    if path is None:
        return _shipped()
    try:
        arrays = read_arrays(Path(path))
        if arrays["format"] > FORMAT:
            raise InputError("it was written by a later foldlex; upgrade to that")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise InputError("some of its weights are not numbers")
        for number, migrate in enumerate((_from_format_1, _from_format_2, _from_format_3), 1):
            if arrays["format"] <= number:
                arrays = migrate(arrays)
        return _model(arrays)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a topology model that can be used: {error}") from error


@cache
def _shipped() -> TopologyModel:
    return load_model(SHIPPED)


def _model(arrays: Arrays) -> TopologyModel:
    def ensemble(role: str, stride: int, outputs: int) -> tuple[Network, ...]:
        names = _numbered(arrays, role, "embedding")
        return tuple(_network(arrays, name, stride, outputs) for name in names)

    chains, termini = (
        ensemble("chain", STRIDE, STRIDE * COLUMNS),
        ensemble("terminus", 1, HEAD_OUTPUTS),
    )
    screen, *members = (Member(*pair) for pair in zip(chains, termini, strict=True))
    signals = ensemble("signal", 1, HEAD_OUTPUTS)
    types = {len(network.bumps) for network in signals}
    if not members or types not in ({1}, {len(SIGNAL_TYPES)}):
        raise ValueError("some of its networks are missing")
    barrels = ensemble("barrel", STRIDE, STRIDE * BARREL_COLUMNS)
    sizes = {"signal": 6, "site": 3, "helix": 5, "barrel": 3}
    rows = {name: arrays[f"calibration.{name}"].reshape(size) for name, size in sizes.items()}
    networks = Networks(screen, tuple(members), signals, barrels)
    penalties = float(arrays["helix_penalty"]), float(arrays["residue_penalty"])
    return TopologyModel(networks, Calibration(**rows), *penalties)


def _numbered(arrays: Arrays, prefix: str, part: str) -> list[str]:
    """``prefix.0``, ``prefix.1`` and so on, for as long as the file has their `part`."""
    return list(takewhile(lambda n: f"{n}.{part}" in arrays, (f"{prefix}.{k}" for k in count())))


def _network(arrays: Arrays, name: str, stride: int, outputs: int) -> Network:
    """Reshaping checks the sizes, which the kernels do not."""
    layers = _numbered(arrays, name, "bias")
    embedding = arrays[f"{name}.embedding"].reshape(PADDING, -1)
    width, channels = stride * embedding.shape[1], len(arrays[f"{name}.0.bias"])
    if width % 4 or channels % LANES or not (width and channels):
        raise ValueError(f"its network {name} has an impossible width")
    hidden = [(3 * channels, channels)] * (len(layers) - 2)
    shapes = [(3 * width, channels), *hidden, (channels, outputs)]
    pairs = list(zip(layers, shapes, strict=True))
    return Network(
        aligned(embedding),
        tuple(aligned(arrays[f"{layer}.weights"].reshape(shape)) for layer, shape in pairs),
        tuple(aligned(arrays[f"{layer}.bias"].reshape(shape[1])) for layer, shape in pairs),
        aligned(arrays[f"{name}.bumps"].reshape(-1, BUMPS.shape[1])),
    )


def _from_format_3(old: Arrays) -> Arrays:
    """A model of format 3 as one that gives no weight to the evidence that was added since."""
    signal, helix = old["calibration.signal"], old["calibration.helix"]
    return old | {
        "calibration.signal": np.insert(signal, 3, [0, 0]),
        "calibration.helix": np.insert(helix, 2, 0),
    }


def _from_format_2(old: Arrays) -> Arrays:
    """A model of format 2 as one that gives no weight to the core, nor to a helix's residues."""
    signal = np.insert(old["calibration.signal"], 2, 0)
    return old | {"calibration.signal": signal, "residue_penalty": np.array(0.0)}


def _from_format_1(old: Arrays) -> Arrays:
    """A model of format 1 as one of format 2 with one type of signal peptide, and no barrels.

    Its first member is also the screen, and its cleavers are signal networks that only place the
    site. Its decision on a signal peptide weighed the length, which is fixed at a typical one.
    """
    (slope, length_slope, intercept), helix = old["decisions"].reshape(2, 3)
    rows = {
        "signal": [slope, 0, length_slope * np.log(300) + intercept],
        "site": [0.25, 0.75, 0],
        "helix": np.insert(helix, 1, 0),
        "barrel": [0, 0, 0],
    }
    new: Arrays = {f"calibration.{name}": np.array(row, np.float32) for name, row in rows.items()}
    new |= {"format": np.array(2), "helix_penalty": np.array(1.5)}

    def copy(name: str, group: str, stack: str, row: int) -> None:
        layers = [*range({"chain": 5, "terminus": 6}[stack]), "out"]
        new[f"{name}.embedding"] = old[f"{group}.{stack}.embedding"][row]
        new[f"{name}.bumps"] = old[f"{group}.bumps"][row] if stack == "terminus" else np.empty(0)
        for part in ("weights", "bias"):
            arrays = [old[f"{group}.{stack}.{layer}.{part}"][row].copy() for layer in layers]
            if stack == "terminus":
                arrays[-1][..., 2:] = 0  # Only the first two outputs were trained.
            new.update({f"{name}.{k}.{part}": array for k, array in enumerate(arrays)})

    for k, row in enumerate([0, *range(len(old["members.bumps"]))]):
        copy(f"chain.{k}", "members", "chain", row)
        copy(f"terminus.{k}", "members", "terminus", row)
    for row in range(len(old["cleavers.bumps"])):
        copy(f"signal.{row}", "cleavers", "terminus", row)
    return new
