"""Data for the page, as text that holds no markup. ``static/packing.js`` reads it."""

import base64
import gzip
import json
from typing import Any

import numpy as np


def pack(data: Any) -> str:
    """Base64 of gzip of: the length of a JSON text, that text, and the bytes of its arrays.

    An array is flattened to 32-bit numbers, or stays bytes. All its numbers' first bytes come
    first, then all second bytes, and so on, which compresses far better.
    """
    parts: list[bytes] = []
    size = 0

    def stand_in(value: Any) -> Any:
        nonlocal size
        if isinstance(value, np.generic):
            return value.item()
        kind = "u1" if value.dtype in (np.uint8, bool) else f"{value.dtype.kind}4".replace("u", "i")
        flat = np.ascontiguousarray(value, f"<{kind}").ravel()
        parts.append(flat.view(np.uint8).reshape(-1, flat.itemsize).T.tobytes())
        size += flat.nbytes
        return {"$array": kind, "start": size - flat.nbytes, "length": len(flat)}

    text = json.dumps(data, default=stand_in, allow_nan=False, separators=(",", ":")).encode()
    whole = b"".join([len(text).to_bytes(4, "little"), text, *parts])
    return base64.b64encode(gzip.compress(whole, 4, mtime=0)).decode()
