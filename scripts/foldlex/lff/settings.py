"""How a codebook is learnt. The commands, the config and the API share these checks."""

from dataclasses import dataclass
from numbers import Integral

from foldlex.core.errors import InputError
from foldlex.structures.windows.shape import WindowShape

METHODS = ("clara", "pam")
METRICS = ("cosine", "euclidean")
NEIGHBOURS = 20
MAX_EXACT_PROFILES = 50_000  # Profiles whose exact neighbours take about ten seconds.
MOST_FOR_PAM = 20_000  # Its table of distances then takes 1.6 GB.
MOST_SAMPLED_DISTANCES = 2**28
_RANGES = {
    "patterns": (1, 1_500),
    "window": (2, 64),
    "proteins": (1, 10**9),
    "windows": (1, 10**8),
    "samples": (1, 1_000),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True)
class CodebookSettings:
    """Raises `InputError` for a value, or a combination, that cannot work."""

    patterns: int = 200  # K, the number of medoids.
    window: int = 10  # m, the side of a window in residues.
    cap: float = 20.0  # Longer distances count as this many Å.
    proteins: int = 100  # P, how many structures the windows are drawn from.
    windows: int = 50_000  # How many windows are drawn in all.
    method: str = "clara"
    samples: int = 5  # How many samples CLARA tries.
    sample_size: int | None = None  # Windows in each; by default 40 + 10K.
    seed: int = 0

    def __post_init__(self) -> None:
        for name, limits in _RANGES.items():
            self._check_range(name, *limits)
        if self.sample_size is not None:
            self._check_range("sample_size", self.patterns, MOST_FOR_PAM)
        if not 4 <= self.cap <= 1000:
            raise InputError(f"cap must be from 4 to 1,000 Å, not {self.cap}")
        if self.method not in METHODS:
            raise InputError(f"method must be {' or '.join(METHODS)}, not {self.method!r}")
        if self.windows < self.patterns:
            raise InputError(f"{self.patterns} patterns cannot come from {self.windows} windows")
        if self.method == "pam" and self.windows > MOST_FOR_PAM:
            raise InputError(f"pam takes at most {MOST_FOR_PAM:,} windows; lower windows")
        if self.windows > (most := MOST_SAMPLED_DISTANCES // self.window**2):
            raise InputError(f"windows must be at most {most:,} when window is {self.window}")

    def _check_range(self, name: str, low: int, high: int) -> None:
        value = getattr(self, name)
        if not isinstance(value, Integral) or not low <= int(value) <= high:
            raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value}")

    @property
    def shape(self) -> WindowShape:
        return WindowShape.grid(self.window, self.cap)


DEFAULTS = CodebookSettings()
