"""Numbers in messages."""


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """A count with its noun, whose plural is by default the singular with an s.

    >>> counted(1, "chain"), counted(1200, "query", "queries")
    ('1 chain', '1,200 queries')
    """
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
