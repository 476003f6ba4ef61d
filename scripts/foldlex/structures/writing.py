"""Cα traces as PDB text."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from foldlex.structures.numbering import Numbering


def trace_as_pdb(chains: Mapping[str, tuple[Numbering, int, NDArray[np.float32]]]) -> str:
    """Each chain is named by its key, and is a row of a table moved by a (3, 4) transform."""
    import gemmi

    model = gemmi.Model(1)
    for name, (numbering, row, transform) in chains.items():
        chain = model.add_chain(gemmi.Chain(name))
        own = slice(numbering.offsets[row], numbering.offsets[row + 1])
        moved = numbering.ca[own] @ transform[:, :3].T + transform[:, 3]
        columns = numbering.letters[own], numbering.numbers[own], numbering.insertion_codes[own]
        for letter, number, code, place in zip(
            *(c.tolist() for c in (*columns, moved)), strict=True
        ):
            residue, atom = gemmi.Residue(), gemmi.Atom()
            residue.name = gemmi.expand_one_letter(chr(letter), gemmi.ResidueKind.AA) or "UNK"
            residue.seqid, residue.het_flag = gemmi.SeqId(number, chr(code)), "A"
            atom.name, atom.element, atom.pos = "CA", gemmi.Element("C"), gemmi.Position(*place)
            atom.b_iso = 0
            residue.add_atom(atom)
            chain.add_residue(residue)
    structure = gemmi.Structure()
    structure.add_model(model)
    structure.setup_entities()
    return structure.make_pdb_string(gemmi.PdbWriteOptions(minimal=True, cryst1_record=False))
