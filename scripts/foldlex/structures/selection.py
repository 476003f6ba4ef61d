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


class Selection:
    """`chains` are names such as "A,B"; `exclude` are ids, paths or shell patterns of them."""

    def __init__(self, chains: Names, exclude: Names) -> None:
        self.chains = set(" ".join(map(str, _as_list(chains))).replace(",", " ").split())
        given = [str(pattern).strip().rstrip("/") for pattern in _as_list(exclude)]
        given += [part.strip() for pattern in given for part in pattern.split(",")]
        patterns = {pattern.removeprefix("./") for pattern in given if pattern}
        self.patterns = sorted(patterns)
        self._names = patterns
        self._paths = [pattern for pattern in patterns if "/" in pattern]
        wild = [fnmatch.translate(pattern) for pattern in patterns if re.search(r"[*?[]", pattern)]
        self._wildcards = re.compile("|".join(wild)) if wild else None

    def _matches(self, *names: str) -> bool:
        if not self._names.isdisjoint(names):
            return True
        return self._wildcards is not None and any(map(self._wildcards.match, names))

    def excludes(self, source: Source) -> bool:
        """Whether a pattern matches the file's name or path, or a folder below the input."""
        if not self._names:
            return False
        parts = source.relative.split("/")
        prefix = source.path.removesuffix(source.relative)
        below = ["/".join(parts[: end + 1]) for end in range(len(parts))]
        if self._matches(source.name, without_suffixes(source.relative), *parts, *below):
            return True
        # Only a pattern with a slash sees the folders above the input, or "*test*" could match all.
        return any(fnmatch.fnmatchcase(prefix + path, p) for p in self._paths for path in below)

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
        if not self._names:
            return batch
        return batch.drop(
            [self._matches(member.id) for member in batch.members],
            Cause.EXCLUDED,
            lambda _: "matches an excluded pattern",
        )
