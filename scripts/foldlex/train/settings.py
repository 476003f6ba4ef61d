"""The settings of training. The defaults made the shipped model."""

from dataclasses import dataclass

from foldlex.core.errors import InputError
from foldlex.core.settings import Settings, setting

MIN_STEPS = 20


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """How long to train a search model, and the sizes of its parts, which only Python sets."""

    # More steps fit the training folds better, and other folds no better.
    steps: int = setting(6000, "Batches to learn from.", minimum=MIN_STEPS)
    seed: int = setting(0, "Random seed.", minimum=0)
    words: int = 128  # Medoid contact windows.
    layers: int = 4  # Rounds of messages between residues.
    width: int = 64  # Of a residue's state. This and the next four are multiples of 16.
    edge_width: int = 32  # Of a contact's message.
    depth: int = 48  # Of a residue's vector.
    directions: int = 1536  # Projections that are pooled. A span's profile is twice as long.
    whitened: int = 256  # Axes of a span's profile that are damped.
    batch_residues: int = 3072

    def __post_init__(self) -> None:
        super().__post_init__()
        widths = self.width, self.edge_width, self.depth, self.directions, self.whitened
        if any(width < 16 or width % 16 for width in widths):
            raise InputError("the widths of a model are multiples of 16")
