"""UniProt entries in flat text, JSON and TSV, and what their features say about topology."""

import io
import json
import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from foldlex.core.errors import InputError
from foldlex.io.sheets import Sheet, Wanted
from foldlex.sequences.annotated import (
    HELIX,
    INSIDE,
    LIPOPROTEIN,
    OUTSIDE,
    SEC,
    SIGNAL,
    SOLUBLE,
    STRAND,
    TAT,
    UNCERTAIN,
    AnnotatedProtein,
    Region,
)

logger = logging.getLogger(__name__)

EXPERIMENT = "ECO:0000269"
# How far a signal peptide or membrane segment is taken to reach past an unknown end.
UNKNOWN_REACH = 50

# Feature keys, with their names in JSON and their columns in TSV.
_FEATURES = {
    "TOPO_DOM": ("Topological domain", "topological_domain"),
    "INTRAMEM": ("Intramembrane", "intramembrane"),
    "TRANSMEM": ("Transmembrane", "transmembrane"),
    "SIGNAL": ("Signal", "signal_peptide"),
    "TRANSIT": ("Transit peptide", "transit_peptide"),
    "LIPID": ("Lipidation", "lipidation"),
}
_REGION_KEYS = ("TOPO_DOM", "INTRAMEM", "TRANSMEM", "SIGNAL")  # Later ones show on top.
# The required and the optional columns, each with its other name.
TABLE_COLUMNS: tuple[Wanted, Wanted] = (
    {"entry": ["accession"], "sequence": []},
    {column: [f"ft_{key.lower()}"] for key, (_, column) in _FEATURES.items()},
)
_MAIN_COLUMNS = ("transmembrane", "signal_peptide")
# Outside is whatever a membrane parts from the cytoplasm: the cell's surroundings, the space
# between two membranes, and the lumen of any organelle with a single one, even if that is called
# its matrix. It is tested first.
_OUTSIDE = re.compile(
    "extracellular|exoplasm|extracytoplasm|non.?cytoplasm|apoplast|surface|periplasm|perinuclear"
    "|intermembrane|lum[ei]n|vesic|vacuol|granul|thylakoid|golgi|cistern"
    "|(peroxi|glyoxy|glyco|lyso|endo|melano|phago|acro)som"
)
# The cytoplasm, and what corresponds to it in a nucleus, mitochondrion, plastid or virion.
_INSIDE = re.compile("cytoplasm|cytosol|intracellular|nucle|matrix|stroma|intravirion|tegument")
_ISOFORM = re.compile(r"-\d+$")
_CELL_FEATURE = re.compile(
    rf"(?P<key>{'|'.join(_FEATURES)})\s+(?:(?P<isoform>[\w-]+):)?"
    r"(?P<start>[<?]?\d{1,9}|\?)(?:\.\.(?P<end>[>?]?\d{1,9}|\?))?"
    r'(?P<text>(?:;\s*/\w+="[^"]*")*)\s*(?:;\s*|$)',
    re.IGNORECASE,
)


class Feature(NamedTuple):
    """A feature as UniProt states it; an end is None where it is unknown."""

    key: str
    start: int | None
    end: int | None
    exact: bool
    isoform: str | None
    text: str  # The note and the evidence codes.


class Entry(NamedTuple):
    """A UniProt entry, in whichever format it came."""

    accession: str
    sequence: str
    features: list[Feature]
    fragment: bool


def annotate(
    entries: Iterable[Entry], path: Path, experimental: bool
) -> Iterator[AnnotatedProtein]:
    """Each entry by `annotate_entry`; then log how much evidence their features cite."""
    stated = proven = 0
    for entry in entries:
        for feature in _own_features(entry):
            if feature.key in ("SIGNAL", "TRANSMEM"):
                stated += 1
                proven += EXPERIMENT in feature.text
        yield annotate_entry(entry, path, experimental)
    logger.info("%d of %d membrane and signal features cite experimental evidence.", proven, stated)


def annotate_entry(entry: Entry, path: Path, experimental: bool = False) -> AnnotatedProtein:
    """An entry of the file `path` as a protein in which whatever is in doubt is `UNCERTAIN`."""
    features, length = _own_features(entry), len(entry.sequence)
    # UniProt annotates the canonical sequence, so silence about an isoform means nothing.
    regions = [Region(UNCERTAIN, 1, length)] if _ISOFORM.search(entry.accession) else []
    for feature in (f for key in _REGION_KEYS for f in features if f.key == key):
        start, end = _extent(feature, length)
        if not 1 <= start <= end <= length:
            raise InputError(
                f"{path}: {entry.accession!r} has {length} residues,"
                f" but a {feature.key} feature at {start}..{end}"
            )
        regions.append(Region(_label(feature, experimental), start, end))
    if entry.fragment and not any(label != SOLUBLE and start == 1 for label, start, _ in regions):
        regions.append(Region(UNCERTAIN, 1, 1))  # The true N-terminus may be missing.
    transit = any(feature.key == "TRANSIT" for feature in features)
    signal_type = _signal_type(features, entry.sequence)
    proven = any(feature.key == "SIGNAL" and EXPERIMENT in feature.text for feature in features)
    unproven = HELIX if proven else SIGNAL + HELIX  # Nearly all of UniProt's helices are predicted.
    return AnnotatedProtein(
        entry.accession, entry.sequence, tuple(regions), signal_type, transit, unproven
    )


def _own_features(entry: Entry) -> list[Feature]:
    """Without the features that describe another isoform."""
    isoform = entry.accession if _ISOFORM.search(entry.accession) else None
    return [feature for feature in entry.features if feature.isoform == isoform]


def _signal_type(features: list[Feature], sequence: str) -> str | None:
    """None without a signal peptide, or if a cysteine follows it and no lipid is stated."""
    signal = next((feature for feature in features if feature.key == "SIGNAL"), None)
    if signal is None:
        return None
    if "tat-type" in signal.text.lower():
        return TAT
    if any("diacylglycerol cysteine" in feature.text for feature in features):
        return LIPOPROTEIN
    return None if signal.end is None or sequence[signal.end :].startswith("C") else SEC


def _extent(feature: Feature, length: int) -> tuple[int, int]:
    start, end = feature.start, feature.end
    if start is None:
        start = 1 if end is None or feature.key == "SIGNAL" else max(1, end - UNKNOWN_REACH)
    if end is None:
        anywhere = feature.start is None and feature.key != "SIGNAL"
        end = length if anywhere else min(length, start + UNKNOWN_REACH)
    return start, end


def _label(feature: Feature, experimental: bool) -> str:
    text = feature.text.lower()
    if feature.key == "TOPO_DOM":
        if not feature.exact:
            return SOLUBLE
        return OUTSIDE if _OUTSIDE.search(text) else INSIDE if _INSIDE.search(text) else SOLUBLE
    unproven = experimental and EXPERIMENT not in feature.text
    if feature.key == "INTRAMEM" or not feature.exact or unproven or "not cleaved" in text:
        return UNCERTAIN
    return SIGNAL if feature.key == "SIGNAL" else STRAND if "beta stranded" in text else HELIX


def flat_entries(lines: Iterable[str], path: Path) -> Iterator[Entry]:
    """Entries of the flat text format, with the feature table of before or after 2019."""
    from Bio import BiopythonParserWarning, SwissProt

    entry: list[str] = []
    for line in filter(str.strip, lines):
        # References and cross-references are most of the text, and of the parser's time.
        if line[:2] in ("ID", "AC", "DE", "FT", "SQ", "  ", "//"):
            entry.append(line)
        if line.startswith("//"):
            try:
                with warnings.catch_warnings(action="ignore", category=BiopythonParserWarning):
                    record = SwissProt.read(io.StringIO("".join(entry)))
                features = [_flat_feature(f) for f in record.features if f.type in _FEATURES]
                fragment = bool(re.search(r"Flags:.*Fragment|\(Fragment", record.description))
                yield Entry(record.accessions[0], record.sequence, features, fragment)
            except (ValueError, LookupError, AssertionError, AttributeError) as error:
                raise InputError(
                    f"{path}: the entry {entry[0][:30].strip()!r} cannot be read: {error}"
                ) from error
            entry = []
    if entry:
        raise InputError(f"{path} is cut off: its last entry does not end in '//'")


def _flat_feature(feature: Any) -> Feature:
    from Bio.SeqFeature import ExactPosition, UnknownPosition

    location = feature.location
    start = None if isinstance(location.start, UnknownPosition) else int(location.start) + 1
    end = None if isinstance(location.end, UnknownPosition) else int(location.end)
    exact = type(location.start) is type(location.end) is ExactPosition
    text = " ".join(map(str, feature.qualifiers.values()))
    return Feature(feature.type, start, end, exact, location.ref, text)


def json_entries(text: str, path: Path) -> Iterator[Entry]:
    """One entry, a list of them, or a search's ``results``."""
    keys = {name: key for key, (name, _) in _FEATURES.items()}
    try:
        found = json.loads(text)
        for entry in found.get("results", [found]) if isinstance(found, dict) else found:
            if entry.get("entryType") == "Inactive":
                logger.warning("Left out %s, which is obsolete.", entry["primaryAccession"])
                continue
            features = [
                _json_feature(keys[feature["type"]], feature)
                for feature in entry.get("features", [])
                if feature["type"] in keys
            ]
            fragment = "Fragment" in entry.get("proteinDescription", {}).get("flag", "")
            accession, sequence = entry["primaryAccession"], entry["sequence"]["value"]
            if not (isinstance(accession, str) and isinstance(sequence, str)):
                raise TypeError("an accession or a sequence is not text")
            yield Entry(accession, sequence, features, fragment)
    except KeyError as error:
        raise InputError(f"{path} is not UniProtKB JSON: an entry lacks {error}") from error
    except (ValueError, OverflowError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not UniProtKB JSON: {error}") from error


def _json_feature(key: str, feature: dict[str, Any]) -> Feature:
    location = feature["location"]
    ends = location["start"], location["end"]
    modifiers = {at.get("modifier", "EXACT") for at in ends}
    if odd := modifiers - {"EXACT", "OUTSIDE", "UNSURE", "UNKNOWN"}:
        raise ValueError(f"a position has the modifier {odd.pop()!r}")
    start, end = (None if at.get("modifier") == "UNKNOWN" else int(at["value"]) for at in ends)
    exact = modifiers == {"EXACT"}
    codes = [evidence["evidenceCode"] for evidence in feature.get("evidences", [])]
    text = " ".join([feature.get("description") or "", *codes])
    return Feature(key, start, end, exact, location.get("sequence"), text)


def check_table(sheet: Sheet) -> None:
    """Raise `InputError` for a table that was exported without any annotation."""
    if not any(name in sheet.columns for name in _MAIN_COLUMNS):
        raise InputError(
            f"{sheet.path} has no annotations: export it from UniProt again,"
            " with the columns 'Transmembrane' and 'Signal peptide'"
        )


def table_entries(sheet: Sheet) -> Iterator[Entry]:
    """Rows of a table with `TABLE_COLUMNS`, as downloaded or saved from a spreadsheet."""
    path, columns = sheet.path, TABLE_COLUMNS[1]
    check_table(sheet)
    if missing := [name for name in _MAIN_COLUMNS if name not in sheet.columns]:
        logger.warning("%s has no '%s' column, so none is taken to be present.", path, *missing)
    if not any(sheet.columns["sequence"]):
        raise InputError(f"{path} has no row with a sequence")
    for row, values in enumerate(zip(*sheet.columns.values(), strict=True)):
        cells = dict(zip(sheet.columns, values, strict=True))
        if not cells["sequence"]:
            logger.warning("Left out %s, which has no sequence.", cells["entry"])
            continue
        features = []
        for cell in (cells.get(column, "") for column in columns):
            if rest := _CELL_FEATURE.sub("", cell):
                raise sheet.error(row, f"{rest[:60]!r} is not a feature like 'SIGNAL 1..22'")
            features += [_cell_feature(match) for match in _CELL_FEATURE.finditer(cell)]
        yield Entry(cells["entry"], cells["sequence"], features, bool(cells.get("fragment")))


def _cell_feature(match: re.Match[str]) -> Feature:
    ends = match["start"], match["end"] or match["start"]
    start, end = (None if at == "?" else int(at.lstrip("<>?")) for at in ends)
    exact = all(at.isdigit() for at in ends)
    return Feature(match["key"].upper(), start, end, exact, match["isoform"], match["text"])
