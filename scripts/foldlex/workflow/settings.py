"""The workflow's own settings, and the list of all settings that its config may hold.

A setting's key is its section and its name, such as ``codebook.window``. Defaults, types and
limits come from the stages' `Settings` classes. To bring config/config.yaml up to date, run
``python -m foldlex.workflow.settings > config/config.yaml``.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from foldlex.classify.settings import ClassifySettings
from foldlex.cluster.settings import ClusterSettings, ComplexClusterSettings
from foldlex.core.settings import Setting, Settings, declared, setting
from foldlex.evaluate.sweep.settings import SweepSettings
from foldlex.lff.settings import CodebookSettings, SimilaritySettings
from foldlex.search.complexes.settings import ComplexSearchSettings
from foldlex.search.settings import SearchSettings
from foldlex.sequences.alphabet.settings import AlphabetSettings, UniprotSettings
from foldlex.sequences.settings import SegmentSettings, TopologySettings
from foldlex.structures.download.settings import set_name
from foldlex.structures.settings import AUTO_DOMAINS, ReadSettings
from foldlex.train.settings import TrainingSettings


@dataclass(frozen=True)
class InputSettings(Settings):
    """What a run works on. Naming any of these switches the whole example off."""

    structures: tuple[Path, ...] = setting(
        (), "Files, folders, archives, Parquet tables or indexes: one, or a list."
    )
    ids: tuple[Path, ...] = setting(
        (), "Files that list PDB, AlphaFold DB, SCOPe or CATH ids to download."
    )
    reference: tuple[Path, ...] = setting(
        (), "Structures to search and classify against, or one of scope40, scope95 and cath40."
    )
    labels: Path | None = setting(
        None, "A table of id and label: for the reference if there is one, else for the structures."
    )
    metadata: Path | None = setting(
        None, "A table of id or accession, and any columns to colour the report's map by."
    )
    sequences: tuple[Path, ...] = setting(
        (), "Protein FASTA files, or structures, to find signal peptides and helices in."
    )
    positives: Path | None = setting(None, "A FASTA file to learn a small alphabet for.")
    negatives: Path | None = setting(None, "A FASTA file to tell the positives from.")
    annotated: Path | None = setting(
        None, "UniProt flat text, JSON or TSV, or three-line labels, to cut such sets from."
    )
    uniprot_query: str | None = setting(None, "Or a UniProt query that finds such proteins.")


@dataclass(frozen=True)
class RunSettings(Settings):
    """Where a run writes, and how it is divided."""

    example: bool = setting(True, "Run the example when no input is named.")
    results: str = setting("results", "The folder to write to.")
    relative_to: str = setting(".", "Where relative paths in these settings start.")
    seed: int = setting(0, "For every random choice.", minimum=0)
    all_against_all: bool = setting(True, "Without it: no similarity, hits or clusters.")
    complexes: bool = setting(False, "Also search and cluster the structures as whole complexes.")
    shards: int | None = setting(
        None,
        "How many jobs each large step is cut into.",
        minimum=1,
        maximum=4096,
        unset="by the size of the input",
    )


@dataclass(frozen=True)
class _ReusedCodebook(Settings):
    reuse: Path | None = setting(
        None, "An earlier codebook.parquet, whose patterns, divisors and axes are kept."
    )


@dataclass(frozen=True)
class _AllDistances(Settings):
    all: bool = setting(False, "Also write every structure's distance matrix.")


@dataclass(frozen=True)
class _SearchModel(Settings):
    model: Path | None = setting(None, "A model from the train target.", unset="the one that ships")


@dataclass(frozen=True)
class _LabelFilter(Settings):
    where: tuple[str, ...] = setting(
        (), "Only structures with these values in the labels, such as split=train."
    )


SECTIONS: dict[str, tuple[type[Settings], ...]] = {
    "": (InputSettings, RunSettings),
    "read": (ReadSettings,),
    "codebook": (_ReusedCodebook, CodebookSettings),
    "distances": (_AllDistances,),
    "similarity": (SimilaritySettings,),
    "search": (SearchSettings, _SearchModel),
    "cluster": (ClusterSettings,),
    "complex_search": (ComplexSearchSettings,),
    "complex_cluster": (ComplexClusterSettings,),
    "classify": (ClassifySettings,),
    "train": (TrainingSettings, _LabelFilter),
    "topology": (TopologySettings,),
    "alphabet": (AlphabetSettings,),
    "segments": (SegmentSettings,),
    "uniprot": (UniprotSettings,),
    "sweep": (SweepSettings, _LabelFilter),
}

# Every setting by its key. The stages share the one seed at the top level.
SETTINGS: dict[str, Setting] = {
    f"{section}.{name}" if section else name: declaration
    for section, classes in SECTIONS.items()
    for kind in classes
    for name, declaration in declared(kind).items()
    if not (section and name == "seed")
}
INPUT_KEYS = tuple(declared(InputSettings))
PATH_KEYS = tuple(key for key, declaration in SETTINGS.items() if declaration.kind is Path)
FOLDER_KEYS = ("structures", "reference", "sequences")  # The other paths must be files.


def keys_of(section: str) -> list[str]:
    """The keys of one section's settings; "" is the top level.

    >>> keys_of("classify")
    ['classify.least_confidence']
    """
    return [key for key in SETTINGS if key.rpartition(".")[0] == section]


def as_list(value: Any) -> list[Any]:
    """A list of the values of a setting, which has none, one or many."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def paths_of(config: Mapping[str, Any], key: str) -> list[str]:
    """The files and folders that one of `PATH_KEYS` names."""
    if key == "read.domains" and config[key] == AUTO_DOMAINS:
        return []
    if key == "reference" and reference_set(config):
        return []
    return as_list(config[key])


def reference_set(config: Mapping[str, Any]) -> str | None:
    """The set, such as scope40, that is the reference. In a loaded config, paths are absolute."""
    return set_name(config["reference"][0]) if config["reference"] else None


def listing() -> str:
    """The text of config/config.yaml: every setting, with its default and its meaning."""
    lines = [
        "# Every setting, with its default. Give your own in a file for --configfile, or after",
        "# --config. Editing this list changes nothing: it is made from the code, by",
        "# python -m foldlex.workflow.settings",
    ]
    for section in SECTIONS:
        lines += ["", f"{section}:"] if section else [""]
        indent = "  " if section else ""
        lines += [indent + _described(SETTINGS[key]) for key in keys_of(section)]
    return "\n".join(lines)


def _described(declaration: Setting) -> str:
    default = list(declaration.default) if declaration.many else declaration.default
    value = yaml.safe_dump(default, default_flow_style=True).splitlines()[0]
    comment = declaration.help
    if declaration.choices:
        comment += f" Choices: {', '.join(declaration.choices)}."
    if declaration.unset:
        comment += f" Default: {declaration.unset}."
    return f"{declaration.name}: {value} # {comment}"


if __name__ == "__main__":
    print(listing())
