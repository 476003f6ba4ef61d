"""What a run found, in a few lines for the terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from foldlex.classify.novelty import PARTLY_NEW
from foldlex.classify.table import KNOWN, NEW, SIMILAR
from foldlex.core.wording import counted
from foldlex.results.summary.joins import Facts, Row
from foldlex.results.summary.rows import (
    compared_members,
    domains_of,
    level_of,
    novelty_of,
    was_compared,
)

MAX_NAMED_LABELS = 3
LEVEL_PLURALS = {"family": "families", "superfamily": "superfamilies", "fold": "folds"}
_VERDICTS = (KNOWN, SIMILAR, PARTLY_NEW, NEW)


class Findings:
    """Counts over the chains of a run, as their rows of the summary are made."""

    def __init__(self) -> None:
        self._stages: set[str] = set()
        self._files: set[str | None] = set()
        self._complexes: dict[str, int] = {}  # The cluster of each.
        self._chains = self._predicted = self._largest_family = 0
        self._domains: Counter[int] = Counter()  # How many chains have each number of them.
        self._novelty: defaultdict[str, Counter[Any]] = defaultdict(Counter)  # By what is counted.
        self._labels: Counter[str] = Counter()
        self._clusters: Counter[str] = Counter()

    def add(self, facts: Facts, row: Row) -> None:
        """Count one chain. One that was skipped counts only as read, as in the report."""
        self._stages.update(facts)
        self._chains += 1
        self._files.add(row["file"])
        self._predicted += row["plddt"] is not None
        for member in facts.get("complexes/clusters", []):
            self._complexes[member["id"]] = member["cluster"]
        members, is_cut = compared_members(facts), "members" in facts
        if facts.get("unencoded") and not members:
            return
        self._domains[len(members if is_cut else domains_of(facts))] += 1
        if classified := facts.get("classification"):
            self._novelty["Chains"][row["novelty"]] += 1
            for id_ in members if is_cut else ():
                self._novelty["Domains"][
                    novelty_of(x for x in classified if x["query"] == id_)
                ] += 1
            self._labels.update(x["name"] or x["label"] for x in classified if x["level"])
        for member in filter(was_compared, facts.get("clusters", [])):
            self._clusters[level_of(member)] += member["id"] == member["representative"]
            if level_of(member) == "family":
                self._largest_family = max(self._largest_family, member["size"])

    def lines(self, skipped: str) -> Iterator[str]:
        """The findings on structures. `skipped` counts the causes of what was left out."""
        if "domains" not in self._stages:
            return
        chains, files = counted(self._chains, "chain"), counted(len(self._files), "file")
        predicted = f", {self._predicted:,} of them with pLDDT" if self._predicted else ""
        yield f"{files} gave {chains}{predicted}."
        if skipped:
            yield f"Skipped: {skipped}. See skipped.parquet."
        yield self._domain_line()
        for unit, novelty in self._novelty.items():
            others = sorted(novelty.keys() - {*_VERDICTS, None})
            counts = ((name, novelty[name]) for name in (*_VERDICTS, *others))
            yield f"{unit} against the reference: {_listed(counts)}."
        if commonest := self._labels.most_common(MAX_NAMED_LABELS):
            yield f"Commonest labels: {'; '.join(f'{name} ({n:,})' for name, n in commonest)}."
        if self._clusters:
            yield self._cluster_line()
        if self._complexes:
            clusters = counted(len(set(self._complexes.values())), "cluster")
            yield f"As wholes: {counted(len(self._complexes), 'structure')} in {clusters}."

    def _domain_line(self) -> str:
        total = sum(size * chains for size, chains in self._domains.items())
        several = sum(chains for size, chains in self._domains.items() if size > 1)
        counts = {"with one": self._domains[1], "with several": several}
        counts["with none"] = self._domains[0]
        return f"{counted(total, 'domain')}. Chains: {_listed(counts.items())}."

    def _cluster_line(self) -> str:
        found = [level for level in LEVEL_PLURALS if level in self._clusters]
        levels = (counted(self._clusters[level], level, LEVEL_PLURALS[level]) for level in found)
        members = "domains" if "members" in self._stages else "chains"
        largest = counted(self._largest_family, "member")
        return f"Clusters of {members}: {', '.join(levels)}. The largest family has {largest}."


def topology_line(proteins: Iterable[Row]) -> str:
    """The findings on sequences, from the rows of their summary."""
    total = helical = secreted = barrels = 0
    for protein in proteins:
        total += 1
        helical += protein["helices"] > 0
        secreted += protein["signal_end"] is not None
        barrels += bool(protein["barrel"])
    return (
        f"{counted(total, 'sequence')}: {helical:,} with membrane helices, {secreted:,} with a "
        f"signal peptide, {counted(barrels, 'barrel')}."
    )


def _listed(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts if count)
