"""What the classes of SCOPe and CATH are called."""

_SCOPE_CLASSES = ("all α", "all β", "α/β", "α+β", "multi-domain", "membrane", "small")
_CLASS_NAMES = {
    "SCOPe": dict(zip("abcdefg", _SCOPE_CLASSES, strict=True)),
    "CATH": {"1": "mainly α", "2": "mainly β", "3": "α and β", "4": "little structure"},
}


def class_names(codes: list[str], scheme: str) -> list[str]:
    """
    >>> class_names(["a", "a.1"], "SCOPe")
    ['a: all α', 'a.1']
    """
    known = _CLASS_NAMES.get(scheme, {})
    return [f"{code}: {known[code]}" if code in known else code for code in codes]
