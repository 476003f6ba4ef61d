"""Random damage to bytes, and to the trees that JSON and MessagePack hold."""

import copy
import math
import re

WORDS = [
    *(b"", b" ", b"\n", b"\r", b"\t", b"\0", b"\xff", b"\xef\xbb\xbf", "²٣é\u2028".encode()),
    *(bytes([character]) for character in b"\"',;|#>-.?:*[{"),
    *(b"0", b"-1", b"nan", b"inf", b"1e39", b"2147483648", b"9" * 30, b"CA", b"loop_", b"END"),
    *(b"9" * 5000, b"A" * 140_000, b"[" * 5000),
]
VALUES = [None, True, 0, 1, -1, 2**31, 2**63 - 1, 0.5, 1e308, math.nan, "", "x", [], {}, [[]]]


def garbled(data, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randrange(len(data) + 1)
        stop, new = start + chance.choice([0, 1, 1, 4, 30]), chance.choice(WORDS)
        match chance.randrange(7):
            case 0:
                new = chance.randbytes(len(data[start:stop]))
            case 1:
                stop, new = len(data), b""
            case 2:
                new = data[chance.randrange(len(data) + 1) :][: chance.randrange(200)]
            case 3 | 4:
                pieces = rb"[\w.]+" if chance.random() < 0.7 else rb".*\n"
                if found := re.compile(pieces).search(data[: start + 300], start):
                    start, stop = found.span()
            case 5:
                new = new[:8].ljust(stop - start)[: stop - start]
        data = data[:start] + new + data[stop:]
    return data


def garbled_tree(tree, chance):
    tree = copy.deepcopy(tree)
    for _ in range(chance.choice([1, 1, 2])):
        if not (places := list(_places(tree))):
            break
        parent, key = chance.choice(places)
        if chance.random() < 0.2:
            del parent[key]
        elif isinstance(parent[key], bytes) and chance.random() < 0.8:
            parent[key] = chance.randbytes(chance.choice([len(parent[key]), 0, 8]))
        else:
            other, other_key = chance.choice(places)
            parent[key] = copy.deepcopy(chance.choice([*VALUES, *[other[other_key]] * 5]))
    return tree


def _places(tree):
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from _places(tree[key])
