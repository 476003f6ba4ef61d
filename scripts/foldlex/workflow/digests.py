"""Digests of source code, which tell whether a stored result would still be the same."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^\s*from foldlex((?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def source_digest(*files: str, package: Path = PACKAGE) -> str:
    """A digest of these files or subpackages, and of every module of it that they import.

    A new version number alone changes no result, so it does not count.
    """
    found: set[Path] = set()
    pending = {
        path
        for name in files
        for path in [package / name, *(package / name).rglob("*")]
        if path.is_file() and "__pycache__" not in path.parts
    }
    while pending:
        found |= pending
        pending = {module for path in pending for module in _imports(path, package)} - found
    digest = hashlib.blake2b(digest_size=8)
    for path in sorted(found - {package / "core/version.py"}):
        digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def _imports(path: Path, package: Path) -> list[Path]:
    if path.suffix != ".py":
        return []
    candidates = []
    for module, names in _IMPORT.findall(path.read_text("utf-8")):
        base = package.joinpath(*module.split("."))
        if base.is_dir():
            candidates += [base / f"{name}.py" for name in re.findall(r"\w+", names)]
        else:
            candidates.append(base.with_suffix(".py"))
    return [candidate for candidate in candidates if candidate.is_file()]
