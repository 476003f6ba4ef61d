"""The domain parser's model: a small network that says which blocks of a chain share a domain.

The network is written once, over the array module `xp`: NumPy when parsing, JAX when training.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.logistic import sigmoid
from foldlex.core.types import Float32s, PathLike
from foldlex.domains.features import BLOCK_FEATURES, FIRST_GUESS, PAIR_FEATURES, Features
from foldlex.domains.pair_states import LEAK, next_pairs
from foldlex.io.arrays import read_arrays, write_arrays

KIND, FORMAT = "domain parser", 1
PARSER_VERSION = 2  # Raise it when a change of code gives other domains with the same weights.
SHIPPED = Path(__file__).parents[1] / "models" / "domains.npz"

DOMAIN_STATISTICS, PAIR_STATISTICS = 10, 8
CONFIDENCE_FEATURES = 4
TYPICAL_SIZE = 15  # Of a domain, in blocks.

Array: TypeAlias = Any  # Of NumPy or JAX.
Weights: TypeAlias = Mapping[str, Array]


@dataclass(frozen=True)
class ParserModel:
    """The network's weights, and the logistic regression that gives a domain its confidence."""

    weights: Weights
    calibration: Float32s  # (CONFIDENCE_FEATURES,)
    training: Mapping[str, Any] = field(default_factory=dict)  # How it was made.

    @cached_property
    def id(self) -> str:
        """A digest of all that a parse depends on, besides the chain."""
        digest = hashlib.sha256(str(PARSER_VERSION).encode())
        for _, array in sorted(self._arrays().items()):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def save(self, path: PathLike) -> None:
        """Write plain NumPy arrays and a JSON header, as one .npz file."""
        header = json.dumps({"kind": KIND, "format": FORMAT, "training": self.training})
        write_arrays(Path(path), {"header": header, **self._arrays()})

    def _arrays(self) -> dict[str, Float32s]:
        arrays = {**self.weights, "calibration": self.calibration}
        return {name: np.asarray(array, np.float32) for name, array in arrays.items()}


ParserSource: TypeAlias = ParserModel | PathLike | None


def load_parser(source: ParserSource = None) -> ParserModel:
    """The model in a file that `ParserModel.save` wrote; by default, the one that foldlex ships."""
    if isinstance(source, ParserModel):
        return source
    return _shipped() if source is None else _read(Path(source))


@cache
def _shipped() -> ParserModel:
    return _read(SHIPPED)


def _read(path: Path) -> ParserModel:
    arrays = read_arrays(path)
    try:
        header = json.loads(arrays.pop("header").item())
        if header["kind"] != KIND:
            raise ValueError(header["kind"])
        if header["format"] <= FORMAT:
            calibration = arrays.pop("calibration").reshape(CONFIDENCE_FEATURES)
            sizes = len(arrays["coarse"]), len(arrays["out0"]), _round_count(arrays)
            if {name: array.shape for name, array in arrays.items()} != weight_shapes(*sizes):
                raise ValueError("the weights do not fit the network")
            return ParserModel(arrays, calibration, header["training"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a domain parser from foldlex train --parser") from error
    raise InputError(f"{path} was written by a later foldlex; upgrade to use it")


def weight_shapes(width: int, pair_width: int, rounds: int) -> dict[str, tuple[int, ...]]:
    """The shape of each weight, for states of `width` numbers a block and `pair_width` a pair."""
    shapes: dict[str, tuple[int, ...]] = {
        "block": (BLOCK_FEATURES, width),
        "block_bias": (width,),
        "coarse": (width,),
    }
    for k in range(rounds):
        shapes |= {
            f"widen{k}": (4 * width + DOMAIN_STATISTICS, 2 * width),
            f"widen_bias{k}": (2 * width,),
            f"narrow{k}": (2 * width, width),
            f"sum{k}": (width, pair_width),
            f"sum_bias{k}": (pair_width,),
            f"product{k}": (width, pair_width),
            f"pair{k}": (pair_width if k else PAIR_FEATURES, pair_width),
            f"statistics{k}": (PAIR_STATISTICS, pair_width),
            f"out{k}": (pair_width,),
            f"out_bias{k}": (1,),
        }
    return shapes


def _round_count(weights: Weights) -> int:
    return sum(name.startswith("narrow") for name in weights)


def pair_logits(
    weights: Weights, features: Features, coarse: Array = 0, xp: Any = np
) -> list[Array]:
    """The (N, B, B) log-odds that two blocks share a domain, after each round of the network.

    A round reads row b of the last answer as the fuzzy domain of block b. It measures those
    domains and their interfaces, updates a state for each block and each pair, and answers again.
    `coarse`, (N, 1, 1) or a number, is 0 to ask for CATH's boundaries. Training sets it to 1 for
    chains with SCOPe's, which are fewer.
    """
    present = xp.sign(features.sizes)[..., None]
    touching = features.contacts / (_row_dots(features.contacts, present.mT, xp) + 4)
    rank = np.arange(present.shape[1])
    neighbours = (abs(rank - rank[:, None]) == 1).astype(np.float32)
    blocks = features.blocks @ weights["block"] + weights["block_bias"] + coarse * weights["coarse"]
    pairs = features.pairs.reshape(len(present), PAIR_FEATURES, -1)
    same, answers = features.pairs[:, FIRST_GUESS] / 2, []
    for k in range(_round_count(weights)):
        members, by_block, by_pair = _measure_domains(same, features, touching, xp)

        state = _normalised(blocks, xp) * present
        along_chain = neighbours @ state
        seen = xp.concatenate([state, touching @ state, along_chain, members @ state, by_block], 2)
        hidden = xp.maximum(seen @ weights[f"widen{k}"] + weights[f"widen_bias{k}"], 0)
        blocks = blocks + hidden @ weights[f"narrow{k}"]

        state = _normalised(blocks, xp)
        terms = (state @ weights[f"sum{k}"] + weights[f"sum_bias{k}"]).mT
        factors = (state @ weights[f"product{k}"]).mT
        update = next_pairs if xp is np else partial(_next_pairs, xp)
        pairs = update(
            weights[f"pair{k}"], pairs, weights[f"statistics{k}"], by_pair, factors, terms
        )

        logits = (weights[f"out{k}"] @ pairs).reshape(same.shape) + weights[f"out_bias{k}"]
        answers.append(logits)
        same = sigmoid(logits, xp)
    return answers


def _next_pairs(
    xp: Any,
    of_pairs: Array,
    pairs: Array,
    of_figures: Array,
    figures: Array,
    factors: Array,
    terms: Array,
) -> Array:
    """The twin of `domains.pair_states.next_pairs`, which training can differentiate."""
    # f_a · f_b + t_a + t_b for all pairs, as one product of thin matrices.
    ones = xp.ones_like(terms)
    both = xp.stack([factors, terms, ones], 3) @ xp.stack([factors, ones, terms], 2)
    pairs = of_pairs.T @ pairs + of_figures.T @ figures
    pairs += both.reshape(pairs.shape)
    return xp.maximum(pairs, LEAK * pairs)


def _measure_domains(
    same: Array, features: Features, touching: Array, xp: Any
) -> tuple[Array, Array, Array]:
    """Describe the fuzzy domains that are the rows of `same`. The constants only centre and scale.

    Returns each domain's members as (N, B, B) shares, (N, B, DOMAIN_STATISTICS) figures for each
    domain and (N, PAIR_STATISTICS, B · B) for each pair of domains. `same` is symmetric.
    """
    sizes, outside = features.sizes[:, None], 1 - same
    size = same @ sizes.mT + 0.1
    weighted = same * sizes
    members, log_size, surface = weighted / size, xp.log(size / TYPICAL_SIZE), size**0.67
    contacts, sheets = same @ features.contacts, same @ features.sheets
    spread = members @ features.squares
    steps = xp.abs(same[..., 1:] - same[..., :-1])
    by_block = [
        log_size,
        xp.log((sizes.sum(axis=2, keepdims=True) - size + 1.1) / TYPICAL_SIZE) / 2,  # The rest.
        _row_dots(contacts, same, xp) / size / 10 - 2,  # Packing.
        xp.log(_row_dots(contacts, outside, xp) / surface / 10 + 0.1),  # The interface.
        xp.log(_row_dots(sheets, outside, xp) + 1) / 2,  # β-sheets that the boundary would cut.
        xp.log(_row_dots(spread, members, xp) / surface + 0.05) * 2,  # Elongation.
        xp.log(_row_dots(features.squares, members, xp) / surface + 0.05),  # How far out it lies.
        _row_dots(same, touching, xp) * 2 - 1,  # The block's contacts that stay inside.
        _row_dots(same, members, xp) * 4 - 3,  # Sharpness.
        steps @ xp.sign(sizes[..., 1:]).mT / 2 - 1,  # Cuts of the chain.
    ]

    shared = weighted @ same
    norm = (xp.diagonal(shared, axis1=1, axis2=2)[..., None] + 0.01) ** -0.5
    per_area = size**-0.43 * size.mT**-0.43
    votes = shared / size
    buried = contacts / (features.contacts.sum(axis=1, keepdims=True) + 2)
    by_pair = [
        2 * same - 1,
        shared * (2 * norm) * norm.mT - 1,  # Whether the two domains are the same.
        votes + votes.mT - 1,  # Whether one's members take the other block in.
        buried + buried.mT - 1,  # Whether one block's contacts lie in the other's domain.
        xp.log(contacts @ same * per_area / 5 + 0.1),
        xp.log(sheets @ same + 1) / 2,
        xp.log(spread @ members.mT * per_area * 2 + 0.05),
        xp.minimum(log_size, log_size.mT),
    ]
    flat = xp.stack(by_pair, 1).reshape(len(same), PAIR_STATISTICS, -1)
    return members, xp.concatenate(by_block, 2), flat


def _row_dots(a: Array, b: Array, xp: Any) -> Array:
    """The dot product of each row of `a` with the same row of `b`, as a column."""
    return np.vecdot(a, b)[..., None] if xp is np else (a * b).sum(axis=-1, keepdims=True)


def _normalised(states: Array, xp: Any) -> Array:
    return states * (_row_dots(states, states, xp) / states.shape[-1] + 1e-5) ** -0.5
