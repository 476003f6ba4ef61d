"""Structures from whatever a caller has: paths, tables, text, or another library's objects."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.structures.assemblies import assembly_steps, build_assembly
from foldlex.structures.atoms import (
    Atoms,
    Method,
    Model,
    Record,
    atoms_from_records,
    sample_rows,
    stated_method,
)
from foldlex.structures.cache import Cache
from foldlex.structures.chains import Chains, Origin
from foldlex.structures.collection import Structures, chains_from_frame
from foldlex.structures.files import finish_chains, read_bytes, unusable
from foldlex.structures.formats import chains_from_bytes, chains_from_models
from foldlex.structures.listing import list_input_files, without_suffixes
from foldlex.structures.reading import read_listed
from foldlex.structures.schema import chains_from_table, skips_in
from foldlex.structures.settings import ReadSettings
from foldlex.structures.skips import UnusableFile

if TYPE_CHECKING:
    import pandas as pd

# Other libraries' structures are iterable, and text is a string, so this covers them too.
Source: TypeAlias = "Structures | pd.DataFrame | Mapping[str, Any] | PathLike | Iterable[Any]"

UNNAMED = "structure"


def as_structures(
    source: Source, threads: int | None = None, cache: PathLike | None = None
) -> Structures:
    """`source` itself if it is `Structures`, and otherwise what `read_structures` makes of it."""
    if isinstance(source, Structures):
        return source
    return read_source(source, ReadSettings(), threads, cache).checked()


def is_in_memory(source: Source) -> bool:
    """Whether `source` holds structures itself, rather than naming files."""
    if isinstance(source, list | tuple):
        return not all(map(_is_path, source))
    return _is_one_structure(source) or _is_table(source) or isinstance(source, Mapping)


def read_source(
    source: Source, settings: ReadSettings, threads: int | None, cache: Cache
) -> Structures:
    """The whole chains of `source`, as `read_listed` gives them."""
    named: list[tuple[str | None, Any]]
    if isinstance(source, Mapping):
        named = [(str(name), item) for name, item in source.items()]
    elif _is_path(source) or _is_table(source) or _is_one_structure(source):
        named = [(None, source)]
    elif _is_sequence(source):
        raise _unknown_type(source)
    elif isinstance(source, Iterable):
        items = list(source)
        named = [(None, item) for item in (["".join(items)] if _are_lines(items) else items)]
    else:
        raise _unknown_type(source)
    if not named:
        raise InputError("the input holds no structures")
    paths, tables, arrays, parsed = [], [], {}, []
    for number, (name, item) in enumerate(named, 1):
        default = UNNAMED if len(named) == 1 else f"{UNNAMED}_{number}"
        if name is None and _is_path(item):
            paths.append(item)
        elif name is None and _is_table(item):
            tables.append(_table_chains(item))
        elif _is_path(item) or _is_text(item) or _library(item):
            parsed.append(_parse(item, name or _name(item) or default, number, settings))
        elif isinstance(item, np.ndarray) or (name is not None and not _is_sequence(item)):
            arrays[default if name is None else name] = item
        else:
            raise _unknown_type(item)
    in_memory = [*tables, _array_chains(arrays), finish_chains(parsed)[0]]
    ignored: list[str] = []
    files = list_input_files(paths, ignored) if paths else None
    return read_listed(files, settings, threads, cache, ignored=ignored, in_memory=in_memory)


def _unknown_type(item: object) -> InputError:
    if _is_sequence(item):
        return InputError(f"a {type(item).__name__} has no coordinates, and this needs structures")
    return InputError(
        f"structures cannot be read from a {type(item).__name__}; give paths, PDB or mmCIF text, "
        "a data frame, arrays of Cα positions, or structures of gemmi, Biopython or biotite"
    )


def _is_path(item: object) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and "\n" not in item)


def _is_text(item: object) -> bool:
    """Whether `item` is the content of a structure file, or such a file that is open."""
    return (isinstance(item, str | bytes) and not _is_path(item)) or isinstance(item, io.IOBase)


def _are_lines(items: list[Any]) -> bool:
    """Whether `items` are one file's lines, as `readlines` gives them, and not a text each."""
    if len(items) < 2 or not all(isinstance(item, str) for item in items):
        return False
    return all(line.endswith("\n") and line.count("\n") == 1 for line in items[:-1])


def _is_sequence(item: object) -> bool:
    """Whether `item` is Biopython's `Seq` or `SeqRecord`, whose letters would pass for paths."""
    return type(item).__module__.startswith("Bio.Seq") and hasattr(item, "upper")


def _is_table(item: object) -> bool:
    return isinstance(item, Structures) or hasattr(type(item), "columns")


def _is_one_structure(item: object) -> bool:
    if isinstance(item, np.ndarray):
        return item.dtype.kind in "fiu" and item.ndim < 3
    return _is_text(item) or _library(item) is not None


def _library(item: object) -> str | None:
    """Which library's structure, model or chain `item` is. None of them is imported for this."""
    if type(item).__module__.startswith("gemmi"):
        kinds = ("Structure", "Model", "Chain", "ResidueSpan", "Document", "Block")
        return "gemmi" if type(item).__name__ in kinds else None
    if hasattr(item, "get_residues"):
        return "Biopython"
    return "biotite" if hasattr(item, "get_annotation_categories") else None


def _name(item: Any) -> str:
    """The name that an open file or a library's whole structure has, if any."""
    if isinstance(item, io.IOBase):
        path = getattr(item, "name", "")  # A pipe has a number in its place.
        return without_suffixes(Path(path).name) if isinstance(path, str) else ""
    if type(item).__name__ != "Structure":
        return ""
    return without_suffixes(item.name if _library(item) == "gemmi" else str(item.id or ""))


def _table_chains(table: Any) -> Chains:
    if isinstance(table, Structures):
        chains = chains_from_table(table.table, "the structures")
        return replace(chains, skips=skips_in(table.skipped) + chains.skips)
    return chains_from_frame(table.to_pandas() if hasattr(table, "to_pandas") else table)


def _array_chains(arrays: dict[str, Any]) -> Chains:
    if not arrays:
        return Chains.concatenate([])
    import pandas as pd

    rows = [(id_, "X" * (np.size(ca) // 3), ca) for id_, ca in arrays.items()]
    return chains_from_frame(pd.DataFrame(rows, columns=["id", "sequence", "ca"]))


def _parse(item: Any, name: str, number: int, settings: ReadSettings) -> Chains:
    origin, all_models = Origin(name, name, name, number), settings.models == "all"
    try:
        if _is_path(item):  # A file that a dict gives a name to.
            item = read_bytes(os.fspath(item))
        elif isinstance(item, io.IOBase):
            item = item.read()
        elif type(item).__module__ == "gemmi.cif":
            item = item.as_string()
        if isinstance(item, str | bytes):
            data = item.encode() if isinstance(item, str) else item
            chains = chains_from_bytes(data, origin, all_models, settings.assembly)
        else:
            chains = chains_from_models(_MODELS_OF[str(_library(item))](item), origin, all_models)
            has_records = settings.assembly and hasattr(item, "assemblies")  # gemmi keeps them.
            if has_records and (steps := assembly_steps(item, settings.assembly or 1)):
                chains = build_assembly(chains, steps)
    except UnusableFile as error:
        chains = unusable(origin, error)
    info = [each._replace(file=None) for each in chains.info]
    return Chains(info, chains.residues, [skip._replace(file=None) for skip in chains.skips])


def _model(atoms: Atoms, method: Method) -> Model:
    """A model of which all atoms are at hand."""
    alpha_carbons = atoms.take(atoms.names == b"CA")
    sample = partial(atoms.take, sample_rows(len(atoms.names)))
    return Model(alpha_carbons.residue_names.tobytes(), "", method, lambda: alpha_carbons, sample)


def _gemmi_models(item: Any) -> list[Model]:
    import gemmi

    from foldlex.structures.mmcif import flatten

    if isinstance(item, gemmi.ResidueSpan):  # Such as a chain's polymer.
        chain = gemmi.Chain("")
        chain.append_residues(list(item))
        item = chain
    if isinstance(item, gemmi.Chain):
        model = gemmi.Model(1)
        model.add_chain(item)
        item = model
    if isinstance(item, gemmi.Model):
        structure = gemmi.Structure()
        structure.add_model(item)
        item = structure
    info = dict(item.info)
    method = stated_method(info.get("_exptl.method", ""), info.get("_struct.title", ""))
    atoms, edges = flatten(item)
    return [_model(atoms.take(slice(first, stop)), method) for first, stop in pairwise(edges)]


def _biopython_models(entity: Any) -> list[Model]:
    whole = entity
    while whole.get_parent() is not None:
        whole = whole.get_parent()
    header = getattr(whole, "header", {})
    method = stated_method(header.get("structure_method") or "", header.get("name") or "")
    models = []
    for model in entity if entity.level == "S" else [entity]:
        records = [
            Record(
                name=atom.get_name().encode(),
                chain=str(chain.id).strip().encode(),
                residue_name=residue.resname.strip().encode(),
                number=residue.id[1],
                insertion_code=residue.id[2].strip().encode(),
                altloc=atom.altloc.strip().encode(),
                hetero=residue.id[0].strip() != "",
                xyz=atom.coord,
                b_factor=nan if atom.bfactor is None else atom.bfactor,
            )
            for chain in (model if model.level == "M" else [model])
            for residue in chain.get_unpacked_list()
            for atom in residue.get_unpacked_list()
        ]
        models.append(_model(atoms_from_records(records), method))
    return models


def _biotite_models(array: Any) -> list[Model]:
    """Of an AtomArray, or of an AtomArrayStack, whose models differ only in their coordinates."""
    count = array.array_length()

    def characters(annotation: str, blank: bytes) -> Any:
        letters = np.strings.encode(getattr(array, annotation, np.full(count, ""))).astype("S1")
        return np.where(np.isin(letters, [b"", b" ", b".", b"?"]), blank, letters).view(np.uint8)

    atoms = Atoms(
        names=np.strings.encode(array.atom_name),
        chains=np.strings.encode(array.chain_id),
        residue_names=np.strings.encode(array.res_name),
        numbers=array.res_id.astype(np.int32),
        insertion_codes=characters("ins_code", b" "),
        altlocs=characters("altloc_id", b"\0"),
        hetero=np.asarray(array.hetero, bool),
        entities=np.zeros(count, np.uint8),
        xyz=np.empty((count, 3), np.float32),
        b_factors=np.asarray(getattr(array, "b_factor", np.full(count, nan)), np.float32),
    )
    frames = np.asarray(array.coord, np.float32)
    frames = frames if frames.ndim == 3 else frames[None]
    return [_model(atoms._replace(xyz=xyz), Method.UNSTATED) for xyz in frames]


_MODELS_OF = {"gemmi": _gemmi_models, "Biopython": _biopython_models, "biotite": _biotite_models}
