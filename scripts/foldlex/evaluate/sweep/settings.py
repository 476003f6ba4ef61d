"""The points of a sweep: one codebook setting varied at a time around a centre."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from foldlex.core.settings import Settings, setting
from foldlex.lff.settings import DEFAULTS, CodebookSettings

SweepMethod: TypeAlias = Literal["textbook", "clara", "pam"]

CENTRE = "centre"
VARIED = ("patterns", "window", "proteins")
PAM_WINDOWS = 10_000  # PAM's table of distances then takes 400 MB.


@dataclass(frozen=True)
class SweepSettings(Settings):
    """The values that a sweep tries, each with the other settings of `centre` as they are.

    Raises `InputError` if any point cannot work, before time is spent on the others.
    """

    centre: CodebookSettings = DEFAULTS
    patterns: tuple[int, ...] = setting((25, 50, 100, 200, 400), "Values of K.")
    window: tuple[int, ...] = setting((4, 6, 8, 10, 14), "Values of m.")
    proteins: tuple[int, ...] = setting((3, 10, 100, 1000), "Values of P.")
    method: tuple[SweepMethod, ...] = setting(
        ("textbook", "clara", "pam"), "Methods; textbook is CLARA with samples of 40 + 2K."
    )
    seeds: int = setting(3, "Runs of each point, with seeds from the centre's on.", minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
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

    def _with_method(self, method: SweepMethod) -> CodebookSettings:
        centre = self.centre
        if method == "textbook":
            return replace(centre, method="clara", samples=5, sample_size=40 + 2 * centre.patterns)
        if method == "pam" and centre.method != "pam":
            return replace(centre, method="pam", windows=min(centre.windows, PAM_WINDOWS))
        return replace(centre, method=method)
