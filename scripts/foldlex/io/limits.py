"""Tell a file that was made to fill the memory from one that merely compresses well."""

MAX_EXPANSION = 300  # Structures, sequences and tables unpack to 2 to 20 times their size.
TOO_PACKED = f"unpacks to over {MAX_EXPANSION} times its size"


def is_bomb(packed: int, unpacked: int, harmless: int = 20_000_000) -> bool:
    """Whether `packed` bytes expand too much. Up to `harmless` bytes, no expansion is too much."""
    return unpacked > max(harmless, MAX_EXPANSION * packed)
