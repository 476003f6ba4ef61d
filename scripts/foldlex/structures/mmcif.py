"""The mmCIF format and its binary form, BinaryCIF, both read through gemmi."""

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import count, pairwise
from typing import Any

import gemmi
import numpy as np
from numpy.typing import NDArray

from foldlex.core.types import Mask, Rows
from foldlex.structures import limits
from foldlex.structures.atoms import (
    Atoms,
    Method,
    Model,
    atoms_from_records,
    sample_rows,
    stated_method,
)
from foldlex.structures.pdb import ATOM, HETATM, NEWLINE
from foldlex.structures.skips import Cause, UnusableFile

ATOM_TABLE_HEADER = re.compile(rb"\n_atom_site\.group_PDB\s*(?:\n_atom_site\.\w+[ \r]*)+(?=\n)")
AFTER_A_TABLE = re.compile(rb"(?:\s|#[^\n]*+)*+(?:_|loop_|data_|\Z)")
BLOCK_NAME = re.compile(rb"^[ \t]*data_(.*)", re.I | re.M)
# gemmi finds no atoms without these columns, which scripts often leave out.
OFTEN_OMITTED = ("id", "type_symbol", "label_alt_id")
NAMED_CA = gemmi.Selection("/*/*/*/CA")
MAX_FLAT_NAME = 7  # Characters of a name in a gemmi.FlatStructure.

BINARY_CATEGORIES = ("_atom_site", "_entity", "_exptl", "_ma_qa_metric", "_ma_qa_metric_local")
BYTE_TYPES = {1: "i1", 2: "<i2", 3: "<i4", 4: "u1", 5: "<u2", 6: "<u4", 32: "<f4", 33: "<f8"}
# A few bytes of run-length code could otherwise fill the memory. An atom's coordinates take
# several bytes, so no column of a real file has more rows than the file has bytes.
ALWAYS_ALLOWED_ROWS = 100_000
MAX_COLUMNS, MAX_ENCODING_STEPS = 100, 8


def cif_models(data: bytes) -> list[Model]:
    """The models of every data block of an mmCIF file."""
    blocks = _parse(without_other_atoms(data))
    # Only the first atom table was thinned, so only that has to be parsed again for a sample.
    with_atoms = [block for block in blocks if block.find_values("_atom_site.Cartn_x")]
    sampled = cache(lambda: _sampled_block(data) or with_atoms[0])
    return _models(with_atoms, sampled)


def binary_cif_models(data: bytes) -> list[Model]:
    """The models of a BinaryCIF file.

    Biopython's decoder is not used: it fails on empty and on unpacked delta-coded columns, and it
    misreads quantised ones.
    """
    block = _binary_block(data, lambda names: names == "CA")
    sampled = cache(lambda: _binary_block(data, lambda names: sample_rows(len(names))))
    return _models([block] if block.find_values("_atom_site.Cartn_x") else [], sampled)


def _parse(data: bytes) -> gemmi.cif.Document:
    limits.check_cif_values(data)
    try:
        return gemmi.cif.read_string(data)
    except (ValueError, RuntimeError):
        # Programs put any file name after data_, with its spaces, and twice if there are two.
        numbers = count(1)
        renamed = BLOCK_NAME.sub(
            lambda match: b"data_%b#%d" % (b"_".join(match[1].split()), next(numbers)), data
        )
    try:
        return gemmi.cif.read_string(renamed)
    except (ValueError, RuntimeError) as error:
        cause = re.sub(r"^\w+:[\d:()]*\s*", "", str(error))  # Lines were dropped before parsing.
        raise ValueError(f"not valid mmCIF: {cause}") from error


def _models(blocks: list[gemmi.cif.Block], sampled: Callable[[], gemmi.cif.Block]) -> list[Model]:
    """`sampled` gives a block with a sample of all the atoms that the first of `blocks` had."""
    if not blocks:
        raise UnusableFile(Cause.NO_PROTEIN, "no atom records")
    models = []
    for number, block in enumerate(blocks):
        structure = NAMED_CA.copy_structure_selection(_structure(block))
        method = _block_method(block)
        title = block.name.partition("#")[0] if len(blocks) > 1 and len(structure) == 1 else ""
        sample = partial(_sample, sampled if number == 0 else partial(_same, block))
        for model in structure:
            if method is Method.PREDICTION:
                _fill_in_plddt(block, model)
            models.append(_model(model, title, method, sample))
    return models


def _same(block: gemmi.cif.Block) -> gemmi.cif.Block:
    return block


def _model(model: gemmi.Model, title: str, method: Method, sample: Callable[[], Atoms]) -> Model:
    atoms = flatten(model)
    return Model(atoms.residue_names.tobytes(), title, method, lambda: atoms, sample)


def _structure(block: gemmi.cif.Block) -> gemmi.Structure:
    # The other categories would only cost time, or fail for faults that do not matter here.
    needed = gemmi.cif.Block("needed")
    for tag in ("_atom_site.cartn_x", "_entity.type"):  # This lookup wants lower case.
        if item := block.find_loop_item(tag):
            needed.add_item(item)
    if needed.find_loop("_atom_site.Cartn_x"):
        for name in (*OFTEN_OMITTED, "B_iso_or_equiv"):
            if not needed.find_loop(f"_atom_site.{name}"):
                table = needed.find_loop("_atom_site.Cartn_x").get_loop()
                table.add_columns([f"_atom_site.{name}"], "." if name in OFTEN_OMITTED else "0")
    structure = gemmi.make_structure_from_block(needed)
    if not len(structure):
        raise UnusableFile(Cause.DAMAGED, "the atom table lacks columns that mmCIF requires")
    return structure


def flatten(model: gemmi.Model) -> Atoms:
    """All the atoms of a gemmi model, which is not changed."""
    structure = gemmi.Structure()
    structure.add_model(model)
    long_names = None
    try:
        flat: Any = gemmi.FlatStructure(structure)
    except RuntimeError:
        long_names = _shorten_names(structure[0])
        flat = gemmi.FlatStructure(structure)
    if not len(flat):
        return atoms_from_records([])
    flat.strings_as_numbers = False
    # Copies, since a view would keep gemmi's whole structure alive.
    atoms = Atoms(
        names=flat.atom_names,
        chains=flat.chain_ids if long_names is None else long_names[flat.chain_ids.astype(int)],
        residue_names=flat.residue_names,
        numbers=flat.resnums.copy(),
        insertion_codes=flat.icodes.view(np.uint8).copy(),
        altlocs=flat.altlocs.view(np.uint8),
        hetero=flat.het_flags == ord("H"),
        entities=flat.entity_type,
        xyz=flat.pos.astype(np.float32),
        b_factors=flat.b_iso.copy(),
    )
    # gemmi joins residues that share a chain and number, as a simulation's molecules do.
    merged = atoms.numbers[1:] == atoms.numbers[:-1]
    if np.count_nonzero(merged):
        for field in (atoms.names, atoms.insertion_codes, atoms.altlocs):
            merged &= field[1:] == field[:-1]
        if merged.any():
            return atoms.take(np.argsort(flat.serials, kind="stable"))
    return atoms


def _shorten_names(model: gemmi.Model) -> NDArray[np.bytes_]:
    """Name each chain by its index, so that it can be flattened; returns the former names."""
    names = np.array([chain.name.encode() for chain in model], bytes)
    for index, chain in enumerate(model):
        chain.name = str(index)
        for residue in chain:
            residue.name, residue.subchain, residue.entity_id = residue.name[:MAX_FLAT_NAME], "", ""
            for atom in residue:
                atom.name = atom.name[:MAX_FLAT_NAME]
    return names


def _sample(block: Callable[[], gemmi.cif.Block]) -> Atoms:
    atoms = flatten(_structure(block())[0])
    return atoms.take(sample_rows(len(atoms.names)))


def _block_method(block: gemmi.cif.Block) -> Method:
    if _plddt_metrics(block):
        return Method.PREDICTION
    methods, titles = (
        " ".join(block.find_values(tag)) for tag in ("_exptl.method", "_struct.title")
    )
    return stated_method(methods, titles)


def _plddt_metrics(block: gemmi.cif.Block) -> set[str]:
    metrics = block.find("_ma_qa_metric.", ["id", "?name", "?type"])
    return {row[0] for row in metrics if "plddt" in f"{row.get(1)} {row.get(2)}".lower()}


def _fill_in_plddt(block: gemmi.cif.Block, model: gemmi.Model) -> None:
    """Some predictors leave the B-factors constant and give pLDDT only in ModelCIF's own table."""
    values = (site.atom.b_iso for site in model.all())
    first = next(values, None)
    if any(value != first for value in values):
        return
    columns = ["label_asym_id", "label_seq_id", "metric_id", "metric_value"]
    metrics = _plddt_metrics(block)
    scores: dict[tuple[str, str], float] = {}
    for chain, number, metric, value in block.find("_ma_qa_metric_local.", columns):
        if metric in metrics:
            scores.setdefault((chain, number), gemmi.cif.as_number(value, 0))
    for site in model.all():
        key = (site.residue.subchain, str(site.residue.label_seq))
        site.atom.b_iso = scores.get(key, site.atom.b_iso)


def without_other_atoms(data: bytes) -> bytes:
    """mmCIF text without the rows of its first atom table that cannot be Cα atoms.

    Parsing is most of the cost of reading. `data` is unchanged unless each row of the table is
    one line, as nearly all programs write.
    """
    if not (found := _atom_rows(data)):
        return data
    _, starts = found
    rows = np.frombuffer(data, np.uint8)[starts[0] : starts[-1]]
    letter_c = np.flatnonzero(rows[:-1] == ord("C"))
    mentions = letter_c[rows[letter_c + 1] == ord("A")] + starts[0]
    wanted = np.zeros(len(starts) - 1, bool)
    wanted[np.searchsorted(starts, mentions, "right") - 1] = True
    # The first row tells the first model; the last lets the parser see that a file is cut off.
    wanted[[0, -1]] = True
    kept = rows[np.repeat(wanted, np.diff(starts))]
    return b"".join((data[: starts[0]], kept.data, data[starts[-1] :]))


def _sampled_block(data: bytes) -> gemmi.cif.Block | None:
    """A sample of the rows of the first atom table, or None if its rows are not lines."""
    if not (found := _atom_rows(data)):
        return None
    header, starts = found
    rows = sample_rows(len(starts) - 1)
    lines = map(slice, starts[rows].tolist(), starts[rows + 1].tolist())
    return _parse(b"".join([b"data_sample\nloop_", header, b"\n", *(data[x] for x in lines)]))[0]


def _atom_rows(data: bytes) -> tuple[bytes, Rows] | None:
    """The first atom table's header, and where each of its rows starts and the last one ends."""
    if not (header := ATOM_TABLE_HEADER.search(data)):
        return None
    table = data[header.end() :] + b"\n    "
    starts = np.flatnonzero(np.frombuffer(table, np.uint8) == NEWLINE) + 1
    records = np.ndarray(len(table) - 3, "<u4", table, strides=1)[starts]
    rows = int(((records == ATOM) | (records == HETATM)).argmin())
    if not rows or not AFTER_A_TABLE.match(table, starts[rows]):
        return None
    return header[0], np.minimum(starts[: rows + 1] + header.end(), len(data))


def _binary_block(data: bytes, choose: Callable[[NDArray[Any]], Rows | Mask]) -> gemmi.cif.Block:
    """The categories that reading needs, with the atoms that `choose` picks by their names."""
    import msgpack

    block = gemmi.cif.Block("binary")
    max_rows = min(max(ALWAYS_ALLOWED_ROWS, len(data)), limits.MAX_LINES)
    try:
        categories = msgpack.unpackb(data)["dataBlocks"][0]["categories"]
        by_name = {"_" + category["name"].lstrip("_"): category for category in categories}
        with np.errstate(all="raise", under="ignore"):
            for name in BINARY_CATEGORIES:
                if name in by_name:
                    columns = _as_text(by_name[name]["columns"], choose, max_rows)
                    block.set_mmcif_category(name, columns)
    except (KeyError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"not valid BinaryCIF ({error!r})") from error
    return block


def _as_text(
    columns: list[dict[str, Any]], choose: Callable[[NDArray[Any]], Rows | Mask], max_rows: int
) -> dict[str, list[str | None]]:
    def decoded(coded: dict[str, Any]) -> NDArray[Any]:
        return _decode(coded["data"], coded["encoding"], max_rows)

    limits.check_count(len(columns), MAX_COLUMNS, "columns")
    names = [column for column in columns if column["name"] == "label_atom_id"]
    rows = choose(decoded(names[0]["data"])) if names else slice(None)
    texts = {}
    for column in columns:
        values = decoded(column["data"])[rows]
        limits.check_count(len(values) * len(columns), limits.MAX_CIF_VALUES, "values")
        if values.dtype != object:
            values = values.astype(str).astype(object)
        if column.get("mask"):
            values[decoded(column["mask"])[rows] != 0] = None
        texts[column["name"]] = [value or None for value in values]
    return texts


def _decode(data: Any, encoding: list[dict[str, Any]], max_rows: int) -> NDArray[Any]:
    if not 0 < len(encoding) <= MAX_ENCODING_STEPS:
        raise ValueError(f"a column is encoded in {len(encoding)} steps")
    for step in reversed(encoding):
        match step["kind"]:
            case "ByteArray":
                data = np.frombuffer(data, BYTE_TYPES[step["type"]])
            case "FixedPoint":
                data = data / float(step["factor"])
            case "IntervalQuantization":
                interval = (step["max"] - step["min"]) / (step["numSteps"] - 1)
                data = float(step["min"]) + data * float(interval)
            case "RunLength":
                limits.check_count(
                    np.abs(data[1::2].astype(float)).sum(), max_rows, "rows in a column"
                )
                data = np.repeat(data[::2], data[1::2])
            case "Delta":
                data = int(step["origin"]) + np.cumsum(data, dtype=np.int64)
            case "IntegerPacking":
                bounds = np.iinfo(data.dtype)
                continued = (data == bounds.max) | ((data == bounds.min) & (bounds.min < 0))
                data = np.diff(np.cumsum(data, dtype=np.int64)[~continued], prepend=0)
            case "StringArray":
                offsets = _decode(step["offsets"], step["offsetEncoding"], max_rows)
                indices = _decode(data, step["dataEncoding"], max_rows)
                data = _strings(step["stringData"], offsets.astype(np.int64), indices)
            case kind:
                raise ValueError(f"unknown BinaryCIF encoding {kind}")
    return data


def _strings(text: str, offsets: NDArray[np.int64], indices: NDArray[Any]) -> NDArray[np.object_]:
    """An index of -1 stands for no value."""
    lengths = np.append(np.diff(offsets), 0)
    if not isinstance(text, str) or (lengths < 0).any() or (offsets < 0).any():
        raise ValueError("the strings of a column are garbled")
    limits.check_count(lengths[indices].sum(), limits.MAX_CIF_VALUES, "characters in a column")
    strings = [text[start:end] for start, end in pairwise(offsets.tolist())]
    return np.array([*strings, ""], object)[indices]
