"""Which distances a window holds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WindowShape:
    """The window centred on (i, j) holds d(i + a, j + b) for a and b in `offsets`, up to `cap`."""

    offsets: tuple[int, ...]
    cap: float = 20.0  # Å

    @classmethod
    def grid(cls, size: int, cap: float = 20.0) -> "WindowShape":
        """`size` consecutive residues each way; the centre is the window's first corner."""
        return cls(tuple(range(size)), float(cap))

    @property
    def size(self) -> int:
        return len(self.offsets)
