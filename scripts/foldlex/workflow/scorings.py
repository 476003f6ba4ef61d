"""The jobs that store pair scores, in shards, for searching, clustering and classifying."""

from typing import Any, NamedTuple

from foldlex.search.settings import DEFAULT_EVALUE
from foldlex.workflow.plan import Plan


class Scoring(NamedTuple):
    name: str  # Of its rule.
    kind: str  # Whose needs it has.
    of_reference: bool
    options: dict[str, Any]
    shard: str
    signs: list[str]  # The files that say that its shards are stored.


def scorings(plan: Plan) -> list[Scoring]:
    """One for each kind of target; a second where alignments are needed but not searched for."""
    sizes, search = plan.sizes, plan.config["search"]
    found = []
    for kind, key, shards, needs_alignments in (
        ("score", "all_against_all", sizes.search_shards, True),
        ("score_reference", "reference", sizes.shards, plan.has("labels")),
    ):
        if not (plan.has_structures and plan.has(key)):
            continue
        for mode in dict.fromkeys([search["mode"], *["align"] * needs_alignments]):
            name = kind if mode == search["mode"] else f"{kind}_aligned"
            # Every E-value up to the usual one starts from the same scores.
            evalue = max(search["evalue"], DEFAULT_EVALUE) if name == kind else DEFAULT_EVALUE
            shard = plan.shard(name, shards)
            options = {"mode": mode, "evalue": evalue, "parts": shards}
            signs = plan.every_shard(plan.work(f"{shard}.done"))
            found.append(Scoring(name, kind, key == "reference", options, shard, signs))
    return found


def scored(found: list[Scoring], mode: str, of_reference: bool = False) -> list[str]:
    """For ``input:``, to wait until these scores are stored."""
    wanted = (s for s in found if (s.options["mode"], s.of_reference) == (mode, of_reference))
    return [sign for scoring in wanted for sign in scoring.signs]
