"""Which files, models and chains of the inputs are wanted."""

import fnmatch
import re

import numpy as np

from foldlex.structures.chains import Chains, Origin
from foldlex.structures.collection import Structures
from foldlex.structures.listing import without_suffixes
from foldlex.structures.settings import ReadSettings
from foldlex.structures.skips import Cause

EXCLUDED = "matches an excluded pattern"


class _Patterns:
    """Shell patterns. Plain names are looked up, so that a long list costs no more than one."""

    def __init__(self, patterns: set[str]) -> None:
        self._plain = patterns
        wild = [fnmatch.translate(pattern) for pattern in patterns if re.search(r"[*?[]", pattern)]
        self._wild = re.compile("|".join(wild)) if wild else None

    def match(self, *names: str) -> bool:
        if not self._plain.isdisjoint(names):
            return True
        return self._wild is not None and any(map(self._wild.match, names))


class Selection:
    """The settings `chains`, `exclude`, `models` and `assembly`, ready to be applied."""

    def __init__(self, settings: ReadSettings) -> None:
        self.all_models = settings.models == "all"
        self.assembly = settings.assembly
        self._chains = set(" ".join(settings.chains).replace(",", " ").split())
        given = [pattern.strip().rstrip("/") for pattern in settings.exclude]
        given += [part.strip() for pattern in given for part in pattern.split(",")]
        patterns = {pattern.removeprefix("./") for pattern in given if pattern}
        self.patterns = sorted(patterns)
        self._names = _Patterns(patterns)
        self._paths = _Patterns({pattern for pattern in patterns if "/" in pattern})

    def excludes(self, file: Origin) -> bool:
        """Whether a pattern matches the file's name or path, or a folder below the input."""
        if not self.patterns:
            return False
        parts = file.relative.split("/")
        prefix = file.path.removesuffix(file.relative)
        below = ["/".join(parts[: end + 1]) for end in range(len(parts))]
        if self._names.match(file.name, without_suffixes(file.relative), *parts, *below):
            return True
        # Only a pattern with a slash sees the folders above the input, or "*test*" could match all.
        return self._paths.match(*(prefix + path for path in below))

    def of_chains(self, chains: Chains) -> Chains:
        """Skip the chains that are not asked for, and those whose id or structure is excluded."""
        if self._chains:
            names, wanted = [info.chain for info in chains.info], ", ".join(sorted(self._chains))
            chains = chains.drop(
                [row for row, name in enumerate(names) if name not in self._chains],
                Cause.OTHER_CHAIN,
                lambda row: f"chain {names[row] or '(unnamed)'} is not one of {wanted}",
            )
        if self.patterns:
            matches = (self._names.match(info.id, info.structure) for info in chains.info)
            excluded = [row for row, match in enumerate(matches) if match]
            chains = chains.drop(excluded, Cause.EXCLUDED, lambda _: EXCLUDED)
        return chains

    def of_domains(self, structures: Structures) -> Structures:
        """Skip the rows whose id is excluded, once chains have been cut into named domains."""
        excluded = np.array([self._names.match(id_) for id_ in structures.ids], bool)
        return structures.skip(excluded, lambda _: (Cause.EXCLUDED, EXCLUDED))
