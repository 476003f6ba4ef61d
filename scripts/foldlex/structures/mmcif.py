"""The mmCIF format and its binary form, BinaryCIF, both read through gemmi."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import accumulate, count, pairwise, product
from typing import Any, NamedTuple, cast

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
CATEGORIES = ("_atom_site", "_entity", "_exptl", "_struct", "_ma_qa_metric", "_ma_qa_metric_local")
ASSEMBLY_CATEGORIES = ("_pdbx_struct_assembly_gen", "_pdbx_struct_oper_list")
OTHER_CATEGORY = re.compile(rb"\s*(?:loop_\s+)?(?!(?:%b)\.)_" % "|".join(CATEGORIES).encode(), re.I)
MIN_SEPARATORS = 20  # A file with fewer may not put one between every two categories.
BLOCK_NAME = re.compile(rb"^[ \t]*data_(.*)", re.I | re.M)
# gemmi finds no atoms without these columns, which scripts often leave out.
OFTEN_OMITTED = ("id", "type_symbol", "label_alt_id")
NAMED_CA = gemmi.Selection("/*/*/*/CA")
MAX_FLAT_NAME = 7  # Characters of a name in a gemmi.FlatStructure.

BYTE_TYPES = {1: "i1", 2: "<i2", 3: "<i4", 4: "u1", 5: "<u2", 6: "<u4", 32: "<f4", 33: "<f8"}
# A few bytes of run-length code could otherwise fill the memory. An atom's coordinates take
# several bytes, so no column of a real file has more rows than the file has bytes.
ALWAYS_ALLOWED_ROWS = 100_000
MAX_COLUMNS, MAX_ENCODING_STEPS = 100, 8


def cif_models(data: bytes) -> list[Model]:
    """The models of every data block of an mmCIF file."""
    if (thinned := without_other_atoms(data)) is data:
        return _models(list(_parse(data)), None)
    try:
        document = _parse(_without_other_categories(thinned))
    except ValueError:  # A line of some text may have passed for a separator.
        document = _parse(thinned)
    return _models(list(document), partial(_sampled_block, data))


def binary_cif_models(data: bytes) -> list[Model]:
    """The models of a BinaryCIF file.

    Biopython's decoder is not used: it fails on empty and on unpacked delta-coded columns, and it
    misreads quantised ones.
    """
    block = _binary_block(data, lambda names: names == "CA")
    return _models([block], partial(_binary_block, data, lambda names: sample_rows(len(names))))


def whole_structures(data: bytes, binary: bool) -> list[gemmi.Structure]:
    """Every atom of each data block of an mmCIF or BinaryCIF file, and the block's assemblies."""
    blocks = (
        [_binary_block(data, lambda names: np.arange(len(names)), ASSEMBLY_CATEGORIES)]
        if binary
        else _parse(data)
    )
    structures = []
    for block in blocks:
        if block.find_values("_atom_site.Cartn_x"):
            structures.append(_structure(block))
            with suppress(UnusableFile, ValueError):  # The atoms are of use without them.
                _add_assemblies(block, structures[-1])
    return structures


def structure_with_assemblies(data: bytes, binary: bool) -> gemmi.Structure:
    """The assemblies of an mmCIF or BinaryCIF file, with enough atoms to tell its chains."""
    if binary:
        blocks = [_binary_block(data, lambda names: names == "CA", ASSEMBLY_CATEGORIES)]
    else:
        blocks = list(_parse(without_other_atoms(data)))
    blocks = [block for block in blocks if block.find_values("_atom_site.Cartn_x")]
    structure = _structure(blocks[0])
    for block in blocks:
        _add_assemblies(block, structure)
    if len(blocks) > 1 and len(structure.assemblies):
        raise UnusableFile(Cause.UNSUPPORTED, "an assembly is built from a file of one data block")
    return structure


def _add_assemblies(block: gemmi.cif.Block, structure: gemmi.Structure) -> None:
    """gemmi's own reader passes over products of operators, which many viruses need."""
    cells = [f"matrix[{i}][{j}]" for i in "123" for j in "123"] + [f"vector[{i}]" for i in "123"]
    operators = {}
    for row in block.find("_pdbx_struct_oper_list.", ["id", *cells]):
        values = np.array([gemmi.cif.as_number(value) for value in list(row)[1:]])
        if np.isfinite(values).all():
            rotation = gemmi.Mat33(values[:9].reshape(3, 3).tolist())
            operators[row.str(0)] = gemmi.Transform(rotation, gemmi.Vec3(*values[9:]))
    assemblies: dict[str, gemmi.Assembly] = {}
    columns = ["assembly_id", "oper_expression", "asym_id_list"]
    for row in block.find("_pdbx_struct_assembly_gen.", columns):
        step = gemmi.Assembly.Gen()
        step.subchains = row.str(2).replace(",", " ").split()
        for transform in _operators_in(row.str(1), operators):
            operator = gemmi.Assembly.Operator()
            operator.transform = transform
            step.operators.append(operator)
        assemblies.setdefault(row.str(0), gemmi.Assembly(row.str(0))).generators.append(step)
    structure.assemblies.extend(assemblies.values())  # type: ignore[arg-type]


def _operators_in(expression: str, known: dict[str, gemmi.Transform]) -> list[gemmi.Transform]:
    """What "1,2" or "(1-60)(61,62)" stands for. The last bracket's operator is applied first."""
    factors = []
    for bracket in re.findall(r"[^()]+", "".join(expression.split())):
        names = []
        for item in bracket.split(","):
            first, _, last = item.partition("-")
            if item in known or not (first.isdigit() and last.isdigit()):
                names.append(item)
            else:
                limits.check_count(len(names) + int(last) - int(first), len(known), "operators")
                names += map(str, range(int(first), int(last) + 1))
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"an assembly needs the operator {unknown[0]}, which the file lacks")
        factors.append([known[name] for name in names])
    limits.check_count(math.prod(map(len, factors)), limits.MAX_OPERATORS, "operators")
    return [reduce(gemmi.Transform.combine, each) for each in product(*factors) if each]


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


def _models(
    blocks: list[gemmi.cif.Block], sampled: Callable[[], gemmi.cif.Block] | None
) -> list[Model]:
    """If the first atom table was thinned, `sampled` gives a block with a sample of its rows."""
    blocks = [block for block in blocks if block.find_values("_atom_site.Cartn_x")]
    if not blocks:
        raise UnusableFile(Cause.NO_PROTEIN, "no atom records")
    models = []
    for block in blocks:
        whole = _structure(block)
        structure, method = NAMED_CA.copy_structure_selection(whole), _block_method(block)
        if method is Method.PREDICTION:
            for model in structure:
                _fill_in_plddt(block, model)
        title = block.name.partition("#")[0] if len(blocks) > 1 and len(structure) == 1 else ""
        sample = partial(_sample, whole, sampled)
        sampled = None
        atoms, edges = flatten(structure)
        for first, stop in pairwise(edges):
            composition = atoms.residue_names[first:stop].tobytes()
            models.append(
                Model(composition, title, method, partial(atoms.take, slice(first, stop)), sample)
            )
    return models


def _sample(whole: gemmi.Structure, sampled: Callable[[], gemmi.cif.Block] | None) -> Atoms:
    atoms, edges = flatten(_structure(sampled()) if sampled else whole)
    return atoms.take(sample_rows(edges[1]))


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


def flatten(structure: gemmi.Structure) -> tuple[Atoms, list[int]]:
    """All the atoms of a structure; model ``m`` has those from ``edges[m]`` to ``edges[m + 1]``."""
    edges = list(accumulate((model.count_atom_sites() for model in structure), initial=0))
    if edges[-1] == 0:
        return atoms_from_records([]), edges
    long_names = None
    try:
        flat: Any = gemmi.FlatStructure(structure)
    except RuntimeError:
        structure = structure.clone()
        long_names = _shorten_names(structure)
        flat = gemmi.FlatStructure(structure)
    flat.strings_as_numbers = False
    # What outlives the parsing is copied, since a view would keep gemmi's whole structure alive.
    atoms = Atoms(
        names=flat.atom_names,
        chains=flat.chain_ids if long_names is None else long_names[flat.chain_ids.astype(int)],
        residue_names=flat.residue_names,
        numbers=flat.resnums.copy(),
        insertion_codes=flat.icodes.view(np.uint8),
        altlocs=flat.altlocs.view(np.uint8),
        hetero=flat.het_flags == ord("H"),
        entities=flat.entity_type,
        xyz=flat.pos.astype(np.float32),
        b_factors=flat.b_iso.copy(),
    )
    # gemmi joins residues that share a chain and number, as a simulation's molecules do.
    merged = atoms.numbers[1:] == atoms.numbers[:-1]
    if np.count_nonzero(merged):
        for field in (atoms.names, atoms.insertion_codes, atoms.altlocs, atoms.chains):
            merged &= field[1:] == field[:-1]
        if merged.any():
            models = np.repeat(np.arange(len(structure)), np.diff(edges))
            atoms = atoms.take(np.lexsort((flat.serials, models)))
    return atoms, edges


def _shorten_names(structure: gemmi.Structure) -> NDArray[np.bytes_]:
    """Name each chain by its index, so that it can be flattened; returns the former names."""
    chains = [chain for model in structure for chain in model]
    names = np.array([chain.name.encode() for chain in chains], bytes)
    for index, chain in enumerate(chains):
        chain.name = str(index)
        for residue in chain:
            residue.name, residue.subchain, residue.entity_id = residue.name[:MAX_FLAT_NAME], "", ""
            for atom in residue:
                atom.name = atom.name[:MAX_FLAT_NAME]
    return names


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


class _AtomTable(NamedTuple):
    header: bytes
    starts: Rows  # Where each row starts in the text, and where the last one ends.


def _first_atom_table(data: bytes) -> _AtomTable | None:
    """None unless each row is one line, as nearly all programs write them."""
    if not (header := ATOM_TABLE_HEADER.search(data)):
        return None
    table = data[header.end() :] + b"\n    "
    starts = (np.frombuffer(table, np.uint8) == NEWLINE).nonzero()[0] + 1
    records = np.ndarray(len(table) - 3, "<u4", table, strides=1)[starts]
    rows = int(((records == ATOM) | (records == HETATM)).argmin())
    if not rows or not AFTER_A_TABLE.match(table, starts[rows]):
        return None
    return _AtomTable(header[0], np.minimum(starts[: rows + 1] + header.end(), len(data)))


def without_other_atoms(data: bytes) -> bytes:
    """mmCIF text with only those rows of its first atom table that mention CA, if it can tell.

    Parsing is most of the cost of reading.
    """
    if (table := _first_atom_table(data)) is None:
        return data
    starts = table.starts
    first, end = int(starts[0]), int(starts[-1])
    rows = np.frombuffer(data, np.uint8)[first:end]
    letter_c = (rows[:-1] == ord("C")).nonzero()[0]
    mentions = letter_c[rows[1:].take(letter_c) == ord("A")] + first
    # The first row tells the first model; the last lets the parser see that a file is cut off.
    wanted = {0, len(starts) - 2, *(starts.searchsorted(mentions, "right") - 1).tolist()}
    return b"".join([data[:first], *_lines(data, starts, np.array(sorted(wanted))), data[end:]])


def _without_other_categories(data: bytes) -> bytes:
    """Most of an archive's entry is not needed. Its categories have a line with # between them."""
    first, *sections = data.split(b"\n#")
    if len(sections) < MIN_SEPARATORS or b"\ndata_" in data:
        return data
    kept = b"\n#".join([first, *(each for each in sections if not OTHER_CATEGORY.match(each))])
    return kept if b"\n_atom_site." in kept else data


def _sampled_block(data: bytes) -> gemmi.cif.Block:
    table = cast(_AtomTable, _first_atom_table(data))
    lines = _lines(data, table.starts, sample_rows(len(table.starts) - 1))
    return _parse(b"".join([b"data_sample\nloop_", table.header, b"\n", *lines]))[0]


def _lines(data: bytes, starts: Rows, rows: Rows) -> list[bytes]:
    return [
        data[a:b] for a, b in zip(starts[rows].tolist(), starts[rows + 1].tolist(), strict=True)
    ]


def _binary_block(
    data: bytes, choose: Callable[[NDArray[Any]], Rows | Mask], further: Sequence[str] = ()
) -> gemmi.cif.Block:
    """The categories that reading needs, with the atoms that `choose` picks by their names."""
    import msgpack

    block = gemmi.cif.Block("binary")
    max_rows = min(max(ALWAYS_ALLOWED_ROWS, len(data)), limits.MAX_LINES)
    try:
        categories = msgpack.unpackb(data)["dataBlocks"][0]["categories"]
        by_name = {"_" + category["name"].lstrip("_"): category for category in categories}
        with np.errstate(all="raise", under="ignore"):
            for name in (*CATEGORIES, *further):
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
