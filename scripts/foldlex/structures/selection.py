"""Narrow the inputs to some chains, or by patterns to leave out."""

import fnmatch
import re
from collections.abc import Iterable

from foldlex.structures.listing import without_suffixes
from foldlex.structures.members import Batch, Source
from foldlex.structures.skips import Cause

Names = str | Iterable[str] | None


def _as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


class _Patterns:
    """Plain names are looked up, so that a long list of them costs no more than one."""

    def __init__(self, patterns: set[str]) -> None:
        self._plain = patterns
        wild = [fnmatch.translate(pattern) for pattern in patterns if re.search(r"[*?[]", pattern)]
        self._wild = re.compile("|".join(wild)) if wild else None

    def match(self, *names: str) -> bool:
        if not self._plain.isdisjoint(names):
            return True
        return self._wild is not None and any(map(self._wild.match, names))


class Selection:
    """`chains` are names such as "A,B"; `exclude` are ids, paths or shell patterns of them."""

    def __init__(self, chains: Names, exclude: Names) -> None:
        self.chains = set(" ".join(map(str, _as_list(chains))).replace(",", " ").split())
        given = [str(pattern).strip().rstrip("/") for pattern in _as_list(exclude)]
        given += [part.strip() for pattern in given for part in pattern.split(",")]
        patterns = {pattern.removeprefix("./") for pattern in given if pattern}
        self.patterns = sorted(patterns)
        self._names = _Patterns(patterns)
        self._paths = _Patterns({pattern for pattern in patterns if "/" in pattern})

    def excludes(self, source: Source) -> bool:
        """Whether a pattern matches the file's name or path, or a folder below the input."""
        if not self.patterns:
            return False
        parts = source.relative.split("/")
        prefix = source.path.removesuffix(source.relative)
        below = ["/".join(parts[: end + 1]) for end in range(len(parts))]
        if self._names.match(source.name, without_suffixes(source.relative), *parts, *below):
            return True
        # Only a pattern with a slash sees the folders above the input, or "*test*" could match all.
        return self._paths.match(*(prefix + path for path in below))

    def of_chains(self, batch: Batch) -> Batch:
        if not self.chains:
            return batch
        members, wanted = batch.members, ", ".join(sorted(self.chains))
        return batch.drop(
            [member.chain not in self.chains for member in members],
            Cause.OTHER_CHAIN,
            lambda row: f"chain {members[row].chain or '(unnamed)'} is not one of {wanted}",
        )

    def of_ids(self, batch: Batch) -> Batch:
        if not self.patterns:
            return batch
        return batch.drop(
            [self._names.match(member.id) for member in batch.members],
            Cause.EXCLUDED,
            lambda _: "matches an excluded pattern",
        )
