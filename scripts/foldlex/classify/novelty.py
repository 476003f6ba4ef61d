"""The novelty of a whole chain, from that of its domains in a classification table."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from foldlex.classify.table import AMBIGUOUS, KNOWN, NEW, SIMILAR

PARTLY_NEW = "partly new"

DomainRow: TypeAlias = dict[str, Any]  # A row of the classification table, less its query.


def domains_by_query(classification: pa.Table) -> dict[str, list[DomainRow]]:
    """The rows of a classification table, grouped by their query. Each has a `novelty`.

    A table of release 0.1 lacks that column. Its "no match" stays "no match", since no thorough
    search has shown such a region to be new.
    """
    domains = defaultdict(list)
    for row in classification.to_pylist():
        if not row.get("novelty"):
            unlabelled = SIMILAR if row["label"] == AMBIGUOUS else row["label"]
            row["novelty"] = KNOWN if row["level"] else unlabelled
        domains[row.pop("query")].append(row)
    return dict(domains)


def chain_novelty(of_domains: Sequence[str]) -> str:
    """The novelty of a chain: that of its least known domain, or "partly new".

    A part that is disordered or too short decides nothing, unless the chain has no other.

    >>> chain_novelty(["known", "new"]), chain_novelty(["disordered", "new"])
    ('partly new', 'new')
    """
    judged = set(of_domains) & {KNOWN, SIMILAR, NEW}
    if NEW in judged:
        return NEW if len(judged) == 1 else PARTLY_NEW
    if judged:
        return SIMILAR if SIMILAR in judged else KNOWN
    return of_domains[0]
