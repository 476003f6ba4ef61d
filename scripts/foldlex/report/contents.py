"""What the page shows: facts for its templates, and data for its scripts."""

import logging
import platform
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import numpy as np

from foldlex.classify.novelty import PARTLY_NEW
from foldlex.classify.table import NEW
from foldlex.core.palette import PALETTE
from foldlex.core.version import __version__, library_versions
from foldlex.io.tables import column_batches, stated_provenance
from foldlex.io.tsv import FORMULA_START
from foldlex.lff.codebook import AXES
from foldlex.lff.mapping import read_map
from foldlex.report.alignments import family_alignments
from foldlex.report.atlas import SKIPPED, Atlas
from foldlex.report.columns import Column
from foldlex.report.complexes import PageComplexes
from foldlex.report.details import PageDetails
from foldlex.report.families import family_data
from foldlex.report.patterns import PatternUse, read_pattern_use
from foldlex.report.sequences import alphabet_data, topology_data
from foldlex.results.run import Run
from foldlex.results.summary.findings import LEVEL_PLURALS
from foldlex.structures.schema import skips_in
from foldlex.structures.skips import Cause, Skip

log = logging.getLogger(__name__)

MAX_LISTED = 200  # Rows of a list of skipped inputs or unmatched ids.
MAX_FILE_NAMES = 3  # For each kind of input.

_INPUT_KEYS = (
    "structures",
    "ids",
    "reference",
    "labels",
    "metadata",
    "sequences",
    "positives",
    "negatives",
    "annotated",
)
# Each section of the settings, and the tables of which any shows that it had an effect.
_SECTION_TABLES = {
    "read": ("structures",),
    "codebook": ("profiles",),
    "search": ("layout", "hits", "reference_hits"),
    "cluster": ("clusters",),
    "classify": ("classification",),
    "topology": ("topology",),
}
# From the start of a path or address to its last slash, since a folder's name may have spaces.
_FOLDERS = re.compile(r"(?:\b\w+://|(?<![\w.])~?/(?=\S))(?:.*/(?=.))?", re.DOTALL)


def page_contents(run: Run) -> tuple[dict[str, Any], dict[str, Any]]:
    """The variables of the templates, and the scripts' data.

    The data is in two parts, so that the map is drawn before the larger "details" are unpacked.
    """
    atlas = Atlas.of(run) if run.has("structures") else None
    if run.metadata and not atlas:
        log.warning("The metadata is not used: it describes structures, and this run has none")
    alphabets = [alphabet_data(run, name) for name in run.alphabets]
    topology = topology_data(run) if run.has("topology.summary") else None
    facts: dict[str, Any] = {
        "run": run,
        "atlas": atlas,
        "inputs": _input_names(run),
        "skipped": _by_cause(run),
        "max_listed": MAX_LISTED,
        "settings": _settings_used(run),
        "versions": _versions(run),
        "alphabets": alphabets,
        "topology": topology,
        **dict.fromkeys(("levels", "novelty", "codebook", "details", "alignments", "complexes")),
    }
    data = {
        "palette": PALETTE,
        "formula": FORMULA_START,
        "curves": [alphabet["curve"] for alphabet in alphabets],
        "topology": topology,
    }
    if atlas is None:
        return facts, {"data": data}

    profiles = None
    if run.has("profiles") and run.has("codebook") and run.has("map"):
        profiles = read_pattern_use(run.path("profiles"), run.path("codebook"))
    if complexes := PageComplexes.of(run):
        atlas.add(*complexes.columns())
        data["complexes"] = complexes.data()
    details, alignments = PageDetails(atlas, complexes), family_alignments(atlas)
    facts |= {
        "levels": _level_counts(atlas),
        "reading": _reading_counts(atlas),
        "novelty": _novelty_counts(atlas),
        "alignments": alignments,
        "complexes": complexes,
        "codebook": profiles.codebook if profiles else None,
        "details": details,
    }
    data |= _structure_data(atlas, details, profiles)
    reasons = [
        (row, f"Skipped as {skip['cause']}: {without_folders(skip['detail'] or '')}.")
        for row, skip in atlas.skipped.items()
    ]
    held = details.data() | {"alignments": alignments, "skipped": reasons}
    return facts, {"data": data, "details": held}


def without_folders(text: str) -> str:
    """`text` with each absolute path cut to its file's name, since a page may be mailed.

    >>> [without_folders(text) for text in ("as /home/me/my data/a.pdb", "b/ranked_0", "/data")]
    ['as a.pdb', 'b/ranked_0', 'data']
    """
    return _FOLDERS.sub("", text)


# The first screen.


def _input_names(run: Run) -> dict[str, str]:
    """Each kind of input, and the names of its files."""
    files: dict[str, list[Any]] = {key: run.files(key) for key in _INPUT_KEYS}
    for key, table in (("labels", run.labels), ("metadata", run.metadata)):
        files[key] = [table] if isinstance(table, str | PurePath) else []
    names = {key: _file_names(paths) for key, paths in files.items() if paths}
    if query := run.setting("uniprot_query"):
        names["UniProt query"] = query
    return names


def _file_names(paths: list[str | PurePath]) -> str:
    names = ", ".join(PurePath(path).name for path in paths[:MAX_FILE_NAMES])
    if len(paths) > MAX_FILE_NAMES:
        return f"{names} and {len(paths) - MAX_FILE_NAMES:,} more"
    return names


def _reading_counts(atlas: Atlas) -> dict[str, int]:
    """How many files became how many chains, and how much of those went on."""
    files, cut_from, skipped = set(), set(), list(atlas.skipped)
    for table in column_batches(atlas.run.path("structures"), ["file", "cut_from"]):
        files.update(table["file"].unique().to_pylist())
        if "cut_from" in table.column_names:  # Release 0.1 did not record it.
            cut_from.update(table["cut_from"].unique().drop_null().to_pylist())
    return {
        "files": len(files),
        "chains": len(cut_from) or len(atlas.ids),
        "domains": len(atlas.ids) if cut_from else 0,
        "skipped": len(skipped),
        "used": len(atlas.ids) - len(skipped),
        "residues": int(np.delete(atlas.lengths, skipped).sum()),
    }


def _by_cause(run: Run) -> dict[str, dict[str, Any]]:
    """For each cause, the commonest first, its count and its first rows."""
    causes, of_reference = defaultdict(list), set()
    if run.skipped and run.reference:
        own = skips_in(run.index.structures.skipped) if run.index else []
        of_reference = set(skips_in(run.reference.structures.skipped)) - set(own)
    for row in run.skipped:
        is_theirs = row["cause"] != Cause.OTHER_FILE and Skip(**row) in of_reference
        causes[f"{row['cause']} in the reference" if is_theirs else row["cause"]].append(row)
    roots: set[PurePath] = set(run.files("structures"))
    return {
        cause: {"count": len(rows), "rows": [_skip_cells(row, roots) for row in rows[:MAX_LISTED]]}
        for cause, rows in sorted(causes.items(), key=lambda item: -len(item[1]))
    }


def _skip_cells(row: dict[str, Any], roots: set[PurePath]) -> list[str]:
    """A skipped input's id, its file from the input's name down, and the detail."""
    file = PurePath(row["file"] or "")
    root = next((parent for parent in file.parents if parent in roots), file)
    cells = row["id"], "/".join(file.parts[len(root.parts) - 1 :]), row["detail"]
    return [without_folders(cell or "") for cell in cells]


def _level_counts(atlas: Atlas) -> list[dict[str, Any]]:
    """For each level, how many clusters it has, and how many of them have several members."""
    return [
        {
            "name": name if name in LEVEL_PLURALS else f"{name} cluster",
            "plural": LEVEL_PLURALS.get(name, f"{name} clusters"),
            "count": len(atlas.columns[name].values),
            "several": int(np.count_nonzero(atlas.columns[name].counts > 1)),
        }
        for name in atlas.levels
    ]


def _novelty_counts(atlas: Atlas) -> dict[str, Any] | None:
    """The count of each verdict, and the wholly new structures grouped by broadest cluster."""
    column = atlas.columns.get("novelty")
    if column is None:
        return None
    new = np.flatnonzero([cell == NEW for cell in column.cells()])
    clusters = list(atlas.levels.values())[-1].codes[new] if atlas.levels else new
    _, firsts, sizes = np.unique(clusters, return_index=True, return_counts=True)
    order = np.argsort(-sizes, kind="stable")
    groups = [
        {"row": row, "id": atlas.ids.names[row], "size": size}
        for row, size in zip(new[firsts[order]].tolist(), sizes[order].tolist(), strict=True)
    ]
    counts = dict(Counter(filter(None, column.cells())).most_common())
    counts.pop(SKIPPED, None)
    wholly, partly = counts.pop(NEW, 0), counts.pop(PARTLY_NEW, 0)
    return {"new": wholly, "partly": partly, "others": counts, "groups": groups}


# The map, the families and the patterns.


def _structure_data(
    atlas: Atlas, details: PageDetails, profiles: PatternUse | None
) -> dict[str, Any]:
    spaces: dict[str, Any] = {}  # Each map's axes, by the number of dimensions.
    data: dict[str, Any] = {
        "ids": atlas.ids.names,
        "accessions": atlas.accessions if any(atlas.accessions) else None,
        "files": _column_data(atlas.files),
        "columns": [_column_data(column) for column in atlas.columns.values()],
        "colour": atlas.default_colour.name,
        "shown": details.shown,
        "levels": family_data(atlas, details.hits, profiles),
        "spaces": spaces,
    }
    if atlas.layout is not None:
        axes = list(atlas.layout.T)
        spaces["neighbours"] = {"2": axes[:2], "3": axes[2:]}
    if profiles:
        svd = read_map(atlas.run.path("map"), profiles.codebook.digest)[0]
        spaces["svd"] = {"3": [atlas.ids.reorder(svd["id"], svd[axis], np.nan) for axis in AXES]}
        data["patterns"] = _pattern_data(profiles)
    return data


def _column_data(column: Column) -> dict[str, Any]:
    numbers = None if column.numbers is None else np.array(column.numbers, float)
    return {**vars(column), "numbers": numbers}


def _pattern_data(profiles: PatternUse) -> dict[str, Any]:
    """Each medoid as a picture of bytes, and how common it is."""
    codebook, medoids = profiles.codebook, profiles.codebook.medoids
    return {
        "size": medoids.shape.size,
        "cap": medoids.shape.cap,
        "windows": np.rint(medoids.values / medoids.shape.cap * 255).astype(np.uint8),
        "axes": list(codebook.axes.T),
        "share": profiles.windows / max(profiles.windows.sum(), 1),
        "spread": profiles.structures / len(profiles.ids),
        "sources": medoids.ids.tolist(),
        "corners": medoids.corners,
    }


# The methods.


def _settings_used(run: Run) -> dict[str, str]:
    """The settings that this run's results depend on, by their dotted names."""
    sections = [name for name, tables in _SECTION_TABLES.items() if any(map(run.has, tables))]
    if run.alphabets:
        sections += ["alphabet", "segments"]
    values = {"seed": run.setting("seed")}
    for section in sections:
        values |= {f"{section}.{key}": value for key, value in run.setting(section, {}).items()}
    return {key: _as_text(value) for key, value in values.items() if value not in (None, [])}


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return str(value).lower() if isinstance(value, bool) else without_folders(str(value))


def _versions(run: Run) -> dict[str, str]:
    """foldlex's and the models' as the tables record them; the libraries' as installed here."""
    tables = ["structures", "topology", *(f"{name}/evaluation" for name in run.alphabets)]
    versions = {
        "foldlex": _recorded(run, tables, "version") or __version__,
        "search model": _recorded(run, ["hits", "reference_hits", "layout"], "model"),
        "codebook": _recorded(run, ["profiles"], "codebook"),
        "topology model": _recorded(run, ["topology"], "model"),
        "Python": platform.python_version(),
        **library_versions(),
    }
    return {name: version for name, version in versions.items() if version}


def _recorded(run: Run, tables: Iterable[str], key: str) -> str:
    """The value of `key` in the provenance of the first of `tables` that the run has."""
    table = next(filter(run.has, tables), None)
    return stated_provenance(run.path(table)).get(key, "") if table else ""
