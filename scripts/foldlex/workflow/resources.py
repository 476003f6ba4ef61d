"""Threads, memory and time for the rules, from the size of their input."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from foldlex.workflow.sizing import TABLE_BYTES_A_DOMAIN, Need, Sizes, need_of

_MEGABYTES_A_THREAD = 150
_MARGIN_OF_MEMORY, _MARGIN_OF_TIME = 1.5, 5
_LEAST_MINUTES = 10  # A first job compiles its kernels, perhaps on a slow file system.


class Resources:
    def __init__(self, guessed: Sizes, structures: Path, is_unsure: bool) -> None:
        """`is_unsure` where the structures are yet to be downloaded."""
        self._guessed, self._structures, self._is_unsure = guessed, structures, is_unsure
        self._kinds: dict[str, str] = {}

    def threads(self, rule: str, like: str | None = None) -> Callable[..., int]:
        """For ``threads:``; `like` names the rule whose needs these are, if it is another."""
        self._kinds[rule] = like or rule
        return lambda wildcards: self._need(rule).threads

    def of(self, rule: str) -> dict[str, Callable[..., int]]:
        """For ``resources:``. Each further attempt gets twice as much."""

        def megabytes(wildcards: Any, threads: int, attempt: int) -> int:
            needed = self._need(rule).megabytes + _MEGABYTES_A_THREAD * threads
            return math.ceil(_MARGIN_OF_MEMORY * needed * 2 ** (attempt - 1))

        def minutes(wildcards: Any, threads: int, attempt: int) -> int:
            needed = self._need(rule).seconds / math.sqrt(threads) / 60
            return math.ceil((_LEAST_MINUTES + _MARGIN_OF_TIME * needed) * 2 ** (attempt - 1))

        return {"mem_mb": megabytes, "runtime": minutes}

    def small_rules(self, rules: Any) -> list[str]:
        """Those that are better run where Snakemake is than sent to a cluster. A shard never is."""
        return [
            rule.name
            for rule in rules
            if rule.name in self._kinds
            and not self._is_unsure
            and not (rule.has_wildcards() and self._guessed.shards > 1)
            and need_of(self._kinds[rule.name], self._guessed).is_small
        ]

    def _need(self, rule: str) -> Need:
        """Snakemake asks again when a job is ready, by when the structures have been read."""
        sizes = self._guessed
        if self._structures.exists():
            read = self._structures.stat().st_size / TABLE_BYTES_A_DOMAIN
            sizes = sizes._replace(structures=read)
        elif self._is_unsure:
            sizes = sizes._replace(structures=max(sizes.structures, 40_000))  # One id may be a set.
        return need_of(self._kinds[rule], sizes)
