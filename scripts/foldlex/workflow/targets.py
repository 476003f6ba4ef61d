"""Which results the settings ask for, by their names in the results folder."""

from foldlex.io.ownership import INDEX_MARKER
from foldlex.report.figure_files import figure_formats
from foldlex.sequences.alphabet.settings import FILES as ALPHABET_FILES
from foldlex.sequences.alphabet.settings import SET_FILES
from foldlex.workflow.config import Config
from foldlex.workflow.results import FIGURES, SUMMARY_FILE
from foldlex.workflow.settings import reference_set

INDEX, REFERENCE_INDEX = f"index/{INDEX_MARKER}", f"reference_index/{INDEX_MARKER}"
# How the names of a stage's files end.
HIT_TABLES = (".parquet", ".repeats.parquet", ".unmatched.parquet", ".skipped.parquet")
COMPLEX_HIT_TABLES = (".parquet", ".unmatched.parquet", ".skipped.parquet")
CLUSTER_TABLES = (".parquet", ".summary.parquet", ".levels.parquet", ".skipped.parquet")
ARCHITECTURES = ".architectures.parquet"
TOPOLOGY_TABLES = (".parquet", ".summary.parquet")
TOPOLOGY_TEXTS = (".gff3", ".3line", ".deeptmhmm.3line", ".tmhmm.txt")

# The tables that the page and the figures show, besides those of each alphabet.
_REPORTED = (
    *("structures", "skipped", "layout", "profiles", "codebook", "map"),
    *("hits", "reference_hits", "classification", "clusters", "clusters.summary"),
    *("domains", "hits.repeats", "reference_hits.repeats"),
    *("complexes/hits", "complexes/clusters", "complexes/reference_hits"),
    *("topology", "topology.summary"),
)
_REPORTED_OF_ALPHABET = ("evaluation", "merges", "indexing", "symbols", "tree")
_SUMMARISED = (
    *("structures", "skipped", "domains", "hits", "reference_hits", "classification"),
    *("clusters", "complexes/clusters", "topology.summary", "reference_hits.skipped"),
)


def has_structures(config: Config) -> bool:
    """Whether there are structures to read, in files or to be downloaded."""
    return bool(config["structures"] or config["ids"])


def alphabet_folders(config: Config) -> dict[str, bool]:
    """Each alphabet's folder, and whether its two sets are cut from annotated proteins."""
    if config["example"]:  # Its two sets are signal peptides, which its annotations lack.
        return {"alphabet_transmembrane": True, "alphabet_signal": False}
    folders = {"alphabet": False} if config["positives"] else {}
    if config["annotated"] or config["uniprot_query"]:
        folders |= {f"alphabet_{feature}": True for feature in config["segments.features"]}
    return folders


def stage_results(config: Config, reference_is_index: bool) -> list[str]:
    """Every result of the default run, up to the report."""
    names = _structure_results(config, reference_is_index) if has_structures(config) else []
    for folder, is_cut in alphabet_folders(config).items():
        files = (*SET_FILES, *ALPHABET_FILES) if is_cut else ALPHABET_FILES
        names += [f"{folder}/{file}" for file in files]
    if config["sequences"]:
        names += [f"topology{end}" for end in TOPOLOGY_TABLES]
        names += [f"topology/topology{end}" for end in TOPOLOGY_TEXTS]
        if config["topology.plot"]:
            names.append(f"{FIGURES}/topology.png")
    if has_structures(config) or "alphabet" in alphabet_folders(config):
        names.append("skipped.parquet")
    if has_structures(config) or config["sequences"]:
        names.append(SUMMARY_FILE)
    return names


def reported_tables(results: list[str]) -> list[str]:
    """Those of the results that the report reads."""
    tables = []
    for name in results:
        table = name.removesuffix(".parquet")
        folder, _, stem = table.rpartition("/")
        if table in _REPORTED or (folder.startswith("alphabet") and stem in _REPORTED_OF_ALPHABET):
            tables.append(name)
    return tables


def summarised_tables(results: list[str]) -> list[str]:
    """Those of the results that the summary joins, without ".parquet"."""
    return [name for name in _SUMMARISED if f"{name}.parquet" in results]


def figure_files(results: list[str]) -> list[str]:
    """The figures that are drawn from these results."""
    formats = figure_formats(results)
    return [f"{FIGURES}/{name}.{end}" for name, suffixes in formats.items() for end in suffixes]


def _structure_results(config: Config, reference_is_index: bool) -> list[str]:
    names = ["structures.parquet", "profiles.parquet", "codebook.parquet", "map.parquet"]
    names += ["domains.parquet", INDEX, "layout.parquet"]
    if config["distances.all"]:
        names.append("distances.parquet")
    if config["all_against_all"]:
        names.append("similarity.parquet")
        names += [f"hits{end}" for end in HIT_TABLES]
        ends = (*CLUSTER_TABLES, ARCHITECTURES) if config["read.domains"] else CLUSTER_TABLES
        names += [f"clusters{end}" for end in ends]
        if config["similarity.matrix"]:
            names.append("similarity_matrix.parquet")
        if config["cluster.min_tm"] is not None or config["cluster.coverage"] is not None:
            names += [f"representatives{end}" for end in ends]
        if config["complexes"]:
            names += [f"complexes/hits{end}" for end in COMPLEX_HIT_TABLES]
            names += [f"complexes/clusters{end}" for end in CLUSTER_TABLES]
    if config["reference"]:
        if config["complexes"]:
            names += [f"complexes/reference_hits{end}" for end in COMPLEX_HIT_TABLES]
        names += [f"reference_hits{end}" for end in HIT_TABLES]
        names.append("classification.parquet")
        if not reference_is_index and not reference_set(config):
            names.append(REFERENCE_INDEX)
    return names
