"""The columns of summary.tsv, and a chain's cells from what the run's tables say of it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from foldlex.classify.novelty import chain_novelty
from foldlex.cluster.settings import LEVELS
from foldlex.io.tables import TableKind
from foldlex.results.summary.joins import Facts, Row
from foldlex.structures.collection import MOSTLY_MASKED

BETWEEN_DOMAINS = " | "
BETWEEN_PARTS = " + "  # Of a domain that was cut out, and that the reference divides further.
NO_VALUE = "NA"  # For one domain among several that have a value.

_TEXT, _COUNT, _NUMBER = pa.string(), pa.int32(), pa.float64()
_HIT_ENDINGS = {"": _TEXT, "_evalue": _NUMBER, "_score": _NUMBER, "_identity": _NUMBER}
# Each column that has a value for every domain, and the classification's column that it comes from.
_OF_DOMAINS = {
    "ranges": "range",
    "labels": "label",
    "names": "name",
    "confidences": "confidence",
    "domain_novelty": "novelty",
    "targets": "target",
    "tm": "tm",
    "ttm": "ttm",
}
_TOPOLOGIES = {
    "NO_HELIX": "no membrane helix",
    "SP+NO_HELIX": "signal peptide",
    "TM": "membrane helices",
    "SP+TM": "signal peptide and membrane helices",
}
SUMMARY = TableKind(
    "summary",
    pa.schema(
        {
            "id": _TEXT,
            "length": _COUNT,
            "plddt": _NUMBER,
            "novelty": _TEXT,
            "domains": _COUNT,
            **dict.fromkeys(_OF_DOMAINS, _TEXT),
            "given_label": _TEXT,
            **{f"{level}_cluster": _TEXT for level in LEVELS},
            "family_size": _TEXT,
            "complex_cluster": _COUNT,
            **{f"best_hit{ending}": type_ for ending, type_ in _HIT_ENDINGS.items()},
            **{f"reference_hit{ending}": type_ for ending, type_ in _HIT_ENDINGS.items()},
            "topology": _TEXT,
            "signal_type": _TEXT,
            "signal_end": _COUNT,
            "membrane_helices": _COUNT,
            "notes": _TEXT,
            "cut_into": _TEXT,
            "file": _TEXT,
        }
    ),
    further=(),
)
_OF_SEQUENCES = ("id", "length", "topology", "signal_type", "signal_end", "membrane_helices")
SEQUENCE_SUMMARY = replace(SUMMARY, schema=pa.schema(map(SUMMARY.schema.field, _OF_SEQUENCES)))


def chain_row(facts: Facts) -> Row:
    """A chain's row. The columns that it lacks are empty."""
    (chain,) = facts["chain"]
    row = {name: chain.get(name) for name in ("id", "length", "plddt", "file")}
    row |= _domain_cells(facts) | _cluster_cells(facts)
    row |= _hit_cells("best_hit", facts.get("hits", []))
    row |= _hit_cells("reference_hit", facts.get("reference_hits", []))
    for protein in facts.get("topology", []):
        row |= {name: protein[name] for name in ("signal_type", "signal_end")}
        row["membrane_helices"] = protein["helices"]
        row["topology"] = "beta-barrel" if protein["barrel"] else _TOPOLOGIES[protein["class"]]
    row["given_label"] = _joined(each["label"] for each in facts.get("labels", []))
    row["cut_into"] = _joined(member["id"] for member in facts.get("members", []))
    row["notes"] = "; ".join(_notes(facts)) or None
    return row


def failure_row(skip: Row) -> Row:
    """The row of an input that gave no chain."""
    notes = f"skipped as {skip['cause']}: {skip['detail']}"
    return {"id": skip["id"], "file": skip.get("file"), "notes": notes}


def domains_of(facts: Facts) -> list[list[Row]]:
    """The rows of each of a chain's domains: the classification's, if the run has one.

    A domain has one row, unless it was cut out before it was classified. Then it keeps the place
    that it has among the clusters, whether the reference divides it or it was skipped.
    """
    rows = [row for row in facts.get("classification", facts.get("domains", [])) if row["range"]]
    if rows and "members" in facts and "classification" in facts:
        return [[row for row in rows if row["query"] == each["id"]] for each in facts["members"]]
    return [[row] for row in rows]


def compared_members(facts: Facts) -> list[str]:
    """The ids of the chain, or of the domains cut from it, that were not skipped."""
    skipped = {skip["id"] for skip in facts.get("unencoded", [])}
    return [
        each["id"] for each in facts.get("members", facts["chain"]) if each["id"] not in skipped
    ]


def novelty_of(classified: Iterable[Row]) -> str | None:
    """The verdict on all that these rows of the classification are about."""
    verdicts = [row["novelty"] for row in classified if row["novelty"]]
    return chain_novelty(verdicts) if verdicts else None


def level_of(membership: Row) -> str:
    """The level of a row of the clusters. The only one of the method three-way is "family"."""
    return membership["level"] if membership["level"] in LEVELS else "family"


def was_compared(membership: Row) -> bool:
    """False for a cluster of one without a score, which is how a skipped chain is listed."""
    return membership["score"] is not None or membership["size"] > 1


def _domain_cells(facts: Facts) -> Row:
    if "domains" not in facts:
        return {}
    domains = domains_of(facts)
    cells: Row = {
        name: _joined(_joined((row.get(column) for row in rows), BETWEEN_PARTS) for rows in domains)
        for name, column in _OF_DOMAINS.items()
    }
    return cells | {"domains": len(domains), "novelty": novelty_of(facts.get("classification", []))}


def _cluster_cells(facts: Facts) -> Row:
    cells: Row = {}
    for level in LEVELS:
        rows = [row for row in facts.get("clusters", []) if level_of(row) == level]
        cells[f"{level}_cluster"] = _joined(r["cluster"] if was_compared(r) else None for r in rows)
        if level == "family":
            cells["family_size"] = _joined(r["size"] if was_compared(r) else None for r in rows)
    for row in facts.get("complexes/clusters", []):
        cells["complex_cluster"] = row["cluster"]
    return cells


def _hit_cells(name: str, of_members: list[Row]) -> Row:
    if not of_members:
        return {}
    hit = min(of_members, key=lambda hit: hit["evalue"])
    identity = hit["identity"]
    return {
        name: hit["target"],
        f"{name}_evalue": float(f"{hit['evalue']:.2g}"),
        f"{name}_score": round(hit["score"], 3),
        f"{name}_identity": None if identity is None else round(identity, 3),
    }


def _notes(facts: Facts) -> Iterator[str]:
    """Why cells are empty, although their stage was run."""
    (chain,) = facts["chain"]

    def lacks(name: str) -> bool:
        return name in facts and not facts[name]

    def reasons(name: str, words: str) -> Iterator[str]:
        for skip in facts.get(name, []):
            of_whom = "" if skip["id"] == chain["id"] else f" ({skip['id']})"
            yield f"{words.format(**skip)}{of_whom}: {skip['detail']}"

    yield from reasons("unencoded", "skipped as {cause}")
    if lacks("members"):
        yield "not compared: the table of domains names none that starts in it"
    if compared_members(facts):
        if (masked := chain.get("masked_share") or 0) > MOSTLY_MASKED:
            yield f"{masked:.0%} of its residues are masked for low pLDDT"
        if not domains_of(facts):
            yield from reasons("undivided", "no domain")
        if lacks("hits"):
            yield "no hit in another structure"
        if lacks("reference_hits"):
            yield "no hit in the reference"
        yield from reasons("unprofiled", "no LFF profile")
    if lacks("topology"):
        yield "no topology: no sequence has its id or accession"


def _joined(of_domains: Iterable[Any], between: str = BETWEEN_DOMAINS) -> str | None:
    """One cell from a value for each domain, or none if no domain has one.

    >>> _joined(["a.1", None, 0.5]), _joined([None, None])
    ('a.1 | NA | 0.50', None)
    """
    values = list(of_domains)
    if all(value is None for value in values):
        return None
    return between.join(map(_as_text, values))


def _as_text(value: Any) -> str:
    if value is None:
        return NO_VALUE
    return f"{value:.2f}" if isinstance(value, float) else str(value)
