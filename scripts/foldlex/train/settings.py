"""What can be chosen when training, and the defaults that made the shipped model."""

from dataclasses import dataclass

from foldlex.core.errors import InputError

STEPS = 3500  # More fit the training folds better, and other folds no better.
MIN_STEPS = 20


@dataclass(frozen=True)
class TrainingSettings:
    steps: int = STEPS
    seed: int = 0
    words: int = 128  # Medoid contact windows.
    layers: int = 4
    width: int = 64  # Of a residue's state. This and the next three are multiples of 16.
    edge_width: int = 32
    depth: int = 48  # Of a residue's profile.
    directions: int = 1536  # A span's profile is twice as long.
    whitened: int = 256
    batch_residues: int = 3072

    def __post_init__(self) -> None:
        if self.steps < MIN_STEPS:
            raise InputError(f"training takes at least {MIN_STEPS} steps")
        widths = self.width, self.edge_width, self.depth, self.directions, self.whitened
        if any(width < 16 or width % 16 for width in widths):
            raise InputError("the widths of a model are multiples of 16")
