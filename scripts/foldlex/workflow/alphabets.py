"""The alphabet experiments that a workflow's settings ask for, and the files of each."""

from typing import TYPE_CHECKING, NamedTuple

from foldlex.core.errors import InputError

if TYPE_CHECKING:
    from foldlex.workflow.plan import Plan

TABLES = ("indexing", "symbols", "characteristics", "merges", "tree", "evaluation", "left_out")
SUMMARY, DENDROGRAM = "tree.txt", "dendrogram.svg"
FILES = (*(f"{name}.parquet" for name in TABLES), SUMMARY, DENDROGRAM)
SET_FILES = ("positives.fasta", "negatives.fasta")


class Experiment(NamedTuple):
    name: str  # Of its rule and its folder.
    feature: str | None  # What to cut from annotated proteins, unless the sets are given.
    sets: list[str]
    results: list[str]


def alphabet_experiments(plan: "Plan") -> list[Experiment]:
    if plan.has("positives") != plan.has("negatives"):
        raise InputError("an alphabet needs both settings, positives and negatives")
    if plan.has("annotated") and plan.has("uniprot_query"):
        raise InputError("give one of the settings annotated and uniprot_query, not both")

    def experiment(name: str, feature: str | None) -> Experiment:
        cut, results = ([plan.result(f"{name}/{f}") for f in files] for files in (SET_FILES, FILES))
        given = [plan.setting("positives"), plan.setting("negatives")]
        return Experiment(name, feature, cut if feature else given, results)

    if plan.has("example"):  # Its two sets are signal peptides, which its annotations lack.
        return [
            experiment("alphabet_transmembrane", "transmembrane"),
            experiment("alphabet_signal", None),
        ]
    experiments = [experiment("alphabet", None)] if plan.has("positives") else []
    if plan.has("annotated") or plan.has("uniprot_query"):
        features = dict.fromkeys(plan.setting("segments.features"))
        experiments += [experiment(f"alphabet_{feature}", feature) for feature in features]
    return experiments
