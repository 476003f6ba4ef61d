"""Small structure files, written from the example's real traces."""

import gzip
import io
import tarfile
import zipfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import gemmi
import numpy as np
import pandas as pd

from foldlex.structures.chains import Origin
from foldlex.structures.formats import chains_from_bytes

EXAMPLE = Path(__file__).parents[2] / "resources" / "structures"


@cache
def example_text(name):
    (path,) = (EXAMPLE / "files").glob(f"{name}.*")
    return gzip.decompress(path.read_bytes()).decode()


def example_ca(name="1ubi_A"):
    """Cα positions, by a parser that shares nothing with the reader."""
    lines = [line for line in example_text(name).splitlines() if line[12:16] == " CA "]
    return np.array([[line[30:38], line[38:46], line[46:54]] for line in lines], np.float32)


def atom(
    xyz, number, residue="LEU", chain="A", *, b=20.0, name=" CA ", het=False, alt=" ", code=" "
):
    x, y, z = xyz
    return (
        f"{'HETATM' if het else 'ATOM  '}    1 {name}{alt}{residue:>3} {chain}{number:4d}{code}   "
        f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00{b:6.2f}\n"
    )


def pdb_text(ca, chain="A", *, first=1, b=20.0, residue="LEU"):
    b = np.broadcast_to(b, len(ca))
    return "".join(atom(xyz, first + i, residue, chain, b=b[i]) for i, xyz in enumerate(ca))


def cif_text(pdb):
    structure = gemmi.read_pdb_string(pdb)
    structure.setup_entities()
    structure.assign_label_seq_id(force=True)
    return structure.make_mmcif_document().as_string()


def line_of(count, start=(0, 0, 0)):
    """An unfolded trace."""
    return np.asarray(start) + np.outer(np.arange(count), [3.8, 0, 0])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def tar_bytes(members, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, content in members:
            data = content.encode() if isinstance(content, str) else content
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def zip_bytes(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return buffer.getvalue()


def protein_chains(data, name=""):
    """Each chain of one file, as its parser gives it."""
    found = chains_from_bytes(
        data.encode() if isinstance(data, str) else data, Origin(name, "", "")
    )
    chains = []
    for row, info in enumerate(found.info):
        residues = found.residues.between(row, row + 1)
        plddt = None if info.min_plddt is None else residues.b_factors
        evidence = info.plddt_evidence
        chains.append(
            SimpleNamespace(name=info.chain, plddt=plddt, evidence=evidence, **vars(residues))
        )
    return chains


def column(structures, name):
    return dict(zip(structures.ids, structures.table[name].to_pylist(), strict=True))


def causes(structures):
    return {row["id"]: row["cause"] for row in structures.skipped.to_pylist()}


def binary_cif_tree():
    """Three residues, whose columns use every encoding; msgpack makes a file of it."""

    def encoded(values, dtype, code, *steps):
        data = np.array(values, dtype).tobytes()
        return {"data": data, "encoding": [*steps, {"kind": "ByteArray", "type": code}]}

    def strings(words, rows):
        offsets = encoded(np.cumsum([0, *map(len, words)]), "<i4", 3)
        indices = encoded(rows, "i1", 1)
        step = {"kind": "StringArray", "stringData": "".join(words), "offsets": offsets["data"]}
        step |= {"offsetEncoding": offsets["encoding"], "dataEncoding": indices["encoding"]}
        return {"data": indices["data"], "encoding": [step]}

    counting = encoded([1, 4], "<i4", 3, {"kind": "Delta", "origin": 9}, {"kind": "RunLength"})
    fixed, packed = {"kind": "FixedPoint", "factor": 100}, {"kind": "IntegerPacking"}
    quantised = {"kind": "IntervalQuantization", "min": 10, "max": 12, "numSteps": 5}
    columns = {
        "id": counting,
        "auth_seq_id": counting,
        "group_PDB": strings(["ATOM"], [0] * 4),
        "type_symbol": strings(["C"], [0] * 4),
        "label_atom_id": strings(["CA", "CB"], [0, 0, 0, 1]),
        "label_alt_id": strings([], [-1] * 4),
        "label_comp_id": strings(["MET", "TRP"], [0, 1, 0, 0]),
        "label_asym_id": strings(["AB"], [0] * 4),
        "Cartn_x": encoded([-128, -128, -124, 0, 127, 127, 126, 5], "i1", 1, fixed, packed),
        "Cartn_y": encoded([0, 1, 4, 0], "<i4", 3, quantised),
        "Cartn_z": encoded([1.5] * 4, "<f4", 32),
    }
    category = {
        "name": "_atom_site",
        "columns": [{"name": k, "data": v} for k, v in columns.items()],
    }
    return {"version": "0.3.0", "dataBlocks": [{"categories": [category]}]}


def chimeras(examples, parts):
    """A data frame of chains, each of which is a row of these example structures."""
    frame, rows = examples.to_frame().set_index("id"), []
    for id_, names in parts.items():
        pieces = [frame.ca[name].reshape(-1, 3) for name in names]
        ca = [piece - piece.mean(axis=0) + [45 * k, 0, 0] for k, piece in enumerate(pieces)]
        sequence = "".join(frame.sequence[names])
        rows.append({"id": id_, "sequence": sequence, "ca": np.concatenate(ca).ravel()})
    return pd.DataFrame(rows)
