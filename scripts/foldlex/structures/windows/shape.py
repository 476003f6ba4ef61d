"""The shape of a window. Settings use it, so this module imports no numerical library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WindowShape:
    """Which distances a window holds.

    The window centred on (i, j) has d(i + a, j + b) for a and b in `offsets`, up to `cap`.
    """

    offsets: tuple[int, ...]
    cap: float = 20.0  # Å

    @classmethod
    def grid(cls, size: int, cap: float = 20.0) -> "WindowShape":
        """`size` consecutive residues each way; the centre is the window's first corner."""
        return cls(tuple(range(size)), float(cap))

    @property
    def size(self) -> int:
        """m, the number of rows and of columns."""
        return len(self.offsets)
