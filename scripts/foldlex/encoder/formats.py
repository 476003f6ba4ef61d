"""A search model's id, and the migration of its file from earlier formats."""

import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from foldlex.core.types import Floats
from foldlex.encoder.parameters import MODES
from foldlex.encoder.traits import TRAITS

_RENAMED = {
    "least_gain": "min_gain",
    "least_cosine": "min_cosine",
    "least_repeat": "min_repeat_score",
}


def model_digest(parameters: list[Any], arrays: Mapping[str, Floats]) -> str:
    """Sixteen hexadecimal digits that stand for these numbers."""
    digest = hashlib.sha256(json.dumps(parameters).encode())
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name], np.float32).data)
    return digest.hexdigest()[:16]


def upgrade_format_1(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Rewrite a file's contents as format 2, with the same scores and no use of neighbours."""
    groups = "scoring", "ranking", "discounting"
    header["replaces"] = [model_digest([list(header[name].values()) for name in groups], arrays)]
    for name in groups:
        header[name] = {_RENAMED.get(key, key): value for key, value in header[name].items()}
    header["ranking"]["max_by_sequence"] = 0.0
    header["neighbourhood"] = {}
    for mode in MODES:
        slope = float(arrays.pop(f"{mode}.length_slope"))
        scores, log_rate = arrays[f"{mode}.scores"], arrays[f"{mode}.log_false_rate"]
        # Its usual query had 150 residues, where the trait is 0 at 120.
        log_rate = np.interp(scores + slope * math.log(150 / 120), scores, log_rate)
        # Only pairs that pass the prefilter were counted. A straight line stands in for the rest.
        knee = np.argmax(log_rate < log_rate[0] - math.log(2))
        log_rate[:knee] = np.linspace(0, log_rate[knee], knee, endpoint=False)
        arrays[f"{mode}.log_false_rate"] = log_rate
        arrays[f"{mode}.kind_weights"] = slope * (np.array(TRAITS) == "length")
        weights = arrays[f"{mode}.superfamily_weights"]  # The later features get no weight.
        arrays[f"{mode}.superfamily_weights"] = np.pad(weights, ((0, 0), (0, 4)))
        arrays[f"{mode}.label_weights"] = np.pad(arrays[f"{mode}.label_weights"], ((0, 0), (0, 3)))
        arrays[f"{mode}.size"] = np.array(header["training"].get("structures", 0))
