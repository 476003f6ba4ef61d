"""The points of a sweep: one setting varied at a time around a centre."""

from dataclasses import dataclass, replace

from foldlex.core.errors import InputError
from foldlex.lff.settings import DEFAULTS, CodebookSettings

CENTRE = "centre"
VARIED = ("patterns", "window", "proteins")
METHODS = ("textbook", "clara", "pam")
PAM_WINDOWS = 10_000  # Its table of distances then takes 400 MB.


@dataclass(frozen=True)
class SweepSettings:
    """Raises `InputError` if any point cannot work, before time is spent on the others."""

    centre: CodebookSettings = DEFAULTS
    patterns: tuple[int, ...] = (25, 50, 100, 200, 400)
    window: tuple[int, ...] = (4, 6, 8, 10, 14)
    proteins: tuple[int, ...] = (3, 10, 100, 1000)
    method: tuple[str, ...] = METHODS
    seeds: int = 3  # Runs of each point, counting up from the centre's seed.

    def __post_init__(self) -> None:
        if self.seeds < 1:
            raise InputError(f"seeds must be at least 1, not {self.seeds}")
        self.points()

    def points(self) -> list[tuple[str, CodebookSettings]]:
        """What each point varies, and its settings. The centre comes first, and only once."""
        points = {self.centre: CENTRE}
        for name in VARIED:
            for value in getattr(self, name):
                points.setdefault(replace(self.centre, **{name: value}), name)
        for method in self.method:
            points.setdefault(self._with_method(method), "method")
        return [(varied, settings) for settings, varied in points.items()]

    def _with_method(self, method: str) -> CodebookSettings:
        centre = self.centre
        if method == "textbook":
            return replace(centre, method="clara", samples=5, sample_size=40 + 2 * centre.patterns)
        if method == "pam" and centre.method != "pam":
            return replace(centre, method="pam", windows=min(centre.windows, PAM_WINDOWS))
        if method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
        return replace(centre, method=method)
