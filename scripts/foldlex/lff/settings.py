"""The settings of learning a codebook, and of comparing LFF profiles."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from foldlex.core.errors import InputError
from foldlex.core.settings import Settings, setting
from foldlex.structures.windows.shape import WindowShape

MedoidMethod: TypeAlias = Literal["clara", "pam"]
Metric: TypeAlias = Literal["cosine", "euclidean"]

MIN_CAP, MAX_CAP = 4, 1_000  # Å
MAX_EXACT_PROFILES = 50_000  # Their exact neighbours take about ten seconds.
MAX_PAM_WINDOWS = 20_000  # PAM's table of distances then takes 1.6 GB.
MAX_SAMPLED_DISTANCES = 2**28  # Over all sampled windows: 1 GB.


@dataclass(frozen=True)
class CodebookSettings(Settings):
    """How a codebook is learnt. Raises `InputError` for a combination that cannot work."""

    patterns: int = setting(200, "K, the number of medoid windows.", minimum=1, maximum=1_500)
    window: int = setting(10, "m, the side of a window in residues.", minimum=2, maximum=64)
    cap: float = setting(
        20.0, "Longer distances count as this many Å.", minimum=MIN_CAP, maximum=MAX_CAP
    )
    proteins: int = setting(
        100, "How many structures windows are drawn from.", minimum=1, maximum=10**9
    )
    windows: int = setting(50_000, "How many windows are drawn in all.", minimum=1, maximum=10**8)
    method: MedoidMethod = setting(
        "clara", "Run PAM on samples of the windows (clara), or on all of at most 20,000 (pam)."
    )
    samples: int = setting(5, "How many samples CLARA tries.", minimum=1, maximum=1_000)
    sample_size: int | None = setting(
        None,
        "Windows in each of CLARA's samples.",
        minimum=1,
        maximum=MAX_PAM_WINDOWS,
        unset="40 + 10K",
    )
    seed: int = setting(0, "Random seed.", minimum=0, maximum=2**63)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample_size is not None and self.sample_size < self.patterns:
            raise InputError(f"sample_size must be at least the {self.patterns} patterns")
        if self.windows < self.patterns:
            raise InputError(f"{self.patterns} patterns cannot come from {self.windows} windows")
        if self.method == "pam" and self.windows > MAX_PAM_WINDOWS:
            raise InputError(f"pam takes at most {MAX_PAM_WINDOWS:,} windows; lower windows")
        max_windows = MAX_SAMPLED_DISTANCES // self.window**2
        if self.windows > max_windows:
            raise InputError(
                f"windows must be at most {max_windows:,} when window is {self.window}"
            )

    @property
    def shape(self) -> WindowShape:
        """The shape of the windows that these settings cut."""
        return WindowShape.grid(self.window, self.cap)


@dataclass(frozen=True)
class SimilaritySettings(Settings):
    """How LFF profiles are compared."""

    metric: Metric = setting("cosine", "What to rank by.")
    neighbours: int = setting(20, "How many to list for each structure.", minimum=1)
    exact: bool = setting(
        False, f"Try every pair even among over {MAX_EXACT_PROFILES:,} structures."
    )
    matrix: bool = setting(False, "Write the whole labelled matrix of the metric.")


DEFAULTS = CodebookSettings()
