"""The logistic function."""

from typing import Any

import numpy as np


def sigmoid(log_odds: Any, xp: Any = np) -> Any:
    """Probabilities from log-odds, without overflow. `xp` is the array module: NumPy or JAX's."""
    return 0.5 + 0.5 * xp.tanh(log_odds / 2)
