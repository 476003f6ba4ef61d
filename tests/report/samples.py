"""Awkward text, and a reader of the page's data that shares no code with the page."""

import base64
import gzip
import json
import re

import numpy as np

MARKUP = "<img src=x onerror=alert(1)><a href='x'>a"
FORMULA = "=cmd"
SCRIPT = "</script><script>alert(2)</script>"
METADATA = f"""My proteins

ID;Growth temp;{SCRIPT};Length
{MARKUP};37,5;{SCRIPT};long
{FORMULA};20;=1+1;
p00772;25;by accession;
1A0J_A.pdb;4;salmon;
1abi_H;36;;
1ae5_A;38;;
1cih_A;NA;;
absent;1;nowhere;
"""


def unpacked(page, name):
    text = re.search(rf'id="packed-{name}"[^>]*>([^<]*)<', page.read_text("utf-8"))[1]
    whole = gzip.decompress(base64.b64decode(text))
    end = 4 + int.from_bytes(whole[:4], "little")

    def array(value):
        if "$array" not in value:
            return value
        kind = np.dtype(value["$array"])
        planes = np.frombuffer(
            whole, np.uint8, value["length"] * kind.itemsize, end + value["start"]
        )
        return planes.reshape(kind.itemsize, -1).T.copy().view(kind).ravel()

    return json.loads(whole[4:end], object_hook=array)


def columns_of(page):
    """Each column's values by id."""
    data = unpacked(page, "data")
    return {
        column["name"]: {
            id_: column["values"][code]
            for id_, code in zip(data["ids"], column["codes"], strict=True)
            if code >= 0
        }
        for column in data["columns"]
    }


def backbone_of(details, chain):
    folded = details["steps"].reshape(-1, 3)[
        details["offsets"][chain] : details["offsets"][chain + 1]
    ]
    return np.where(folded % 2, -(folded + 1) // 2, folded // 2).cumsum(axis=0) / details["scale"]
