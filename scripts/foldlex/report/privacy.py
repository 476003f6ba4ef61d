"""A page is mailed, so it names files without saying where on the user's machine they lie."""

import re
from typing import Any

# From where a path or an address starts to the last slash, since a folder's name may have spaces.
_FOLDERS = re.compile(r"(?:\b\w+://|(?<![\w.])~?/(?=\S))(?:.*/(?=.))?", re.DOTALL)


def without_folders(value: Any) -> Any:
    """
    >>> without_folders(["the same as /home/ann/my data/a.pdb", "b/ranked_0", "1/2", "/data"])
    ['the same as a.pdb', 'b/ranked_0', '1/2', 'data']
    """
    if isinstance(value, list):
        return list(map(without_folders, value))
    return _FOLDERS.sub("", value) if isinstance(value, str) else value
