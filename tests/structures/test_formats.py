import bz2
import gzip
import lzma

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.structures import limits
from foldlex.structures.chains import protein_chains
from foldlex.structures.skips import UnusableFile
from structures.samples import (
    atom,
    binary_cif_tree,
    cif_text,
    example_ca,
    example_text,
    line_of,
    pdb_text,
)

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


def sequences(text):
    return {chain.name: chain.letters.tobytes().decode() for chain in protein_chains(text.encode())}


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


SAVED_AS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "crlf": each_line(lambda line: line + "\r"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "only coordinates": each_line(lambda line: line[:54] + "\r"),
    "id in columns 73-80": each_line(lambda line: line[:72].ljust(72) + "1UBI 123"),
    "left-aligned names": lambda text: text.replace("  CA  ", " CA   ").encode(),
    "two models": lambda text: (f"MODEL        1\n{text.replace('END', 'ENDMDL')}" * 2).encode(),
    "no ENDMDL": lambda text: (f"MODEL        1\n{text.replace('END', '')}" * 2).encode(),
    "frames": lambda text: (text * 2).encode(),
    "mmCIF": lambda text: cif_text(text).encode(),
    "mmCIF with CRLF": lambda text: cif_text(text).replace("\n", "\r\n").encode(),
    "mmCIF with wrapped rows": lambda text: cif_text(text).replace(" CA ", "\nCA ").encode(),
    "mmCIF below a comment": lambda text: ("# saved\n\n" + cif_text(text)).encode("utf-8-sig"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_chain(form):
    (chain,) = protein_chains(SAVED_AS[form](example_text("1ubi_A")))
    assert chain.letters.tobytes().decode() == UBIQUITIN
    np.testing.assert_allclose(chain.ca, example_ca(), atol=1e-4)
    assert chain.numbers.tolist() == list(range(1, 77))
    assert chain.plddt is None


def test_binary_cif_in_every_encoding():
    data = msgpack.packb(binary_cif_tree())
    (chain,) = protein_chains(data)
    assert (chain.name, chain.letters.tobytes()) == ("AB", b"MWM")
    assert chain.numbers.tolist() == [10, 11, 12]
    np.testing.assert_allclose(chain.ca, [[-3.8, 10, 1.5], [0, 10.5, 1.5], [3.8, 12, 1.5]], 1e-6)
    with pytest.raises(UnusableFile):
        protein_chains(data[:-20])


def test_modified_residues_count_but_caps_ions_and_ligands_do_not():
    names = ["ACE", "MSE", "HSD", "CYX", "ZZZ", "DLE", "LYS", "NME"]
    hetero = {"MSE", "ZZZ", "DLE"}
    text = "".join(
        atom(xyz, i, name, het=name in hetero)
        for i, (name, xyz) in enumerate(zip(names, line_of(8), strict=True))
    )
    text += atom((0, 30, 0), 101, "CA", name="CA  ", het=True)
    text += atom((0, 40, 0), 102, "GLU", het=True) + atom((0, 50, 0), 103, "SAH", het=True)
    assert sequences(text) == {"A": "MHCXLK"}


def test_four_letter_residue_names_are_not_two_letter_chains():
    names = ["NALAA", "HISHA", "GLY A", "CYS2A", "CLYSA", "HISBB", "GLYBB"]
    lines = [atom(xyz, i) for i, xyz in enumerate(line_of(7))]
    text = "".join(line[:17] + name + line[22:] for line, name in zip(lines, names, strict=True))
    assert sequences(text) == {"A": "AHGCK", "BB": "HG"}


def test_mmcif_with_few_columns():
    tags = ["label_atom_id", "label_comp_id", "label_asym_id", "label_seq_id"]
    text = "data_x\nloop_\n" + "".join(f"_atom_site.{tag}\n" for tag in tags)
    text += "".join(f"_atom_site.Cartn_{axis}\n" for axis in "xyz")
    assert sequences(text + "CA MET A 1 0 0 0\nCA TRP A 2 3.8 0 0\n") == {"A": "MW"}


def test_a_modified_residue_between_two_gaps_counts():
    text = pdb_text(line_of(3)) + atom((0, 20, 0), 8, "MSE", het=True)
    assert sequences(text + pdb_text(line_of(3, (0, 40, 0)), first=15)) == {"A": "LLLMLLL"}


def test_alternative_conformers_count_once():
    ca = line_of(4)
    text = atom(ca[0], 1, "GLY") + atom(ca[1], 2, "PRO", alt="A") + atom(ca[2], 3, "VAL", alt="A")
    text += atom(ca[1] + 0.3, 2, "SER", alt="B") + atom(ca[2] + 0.3, 3, "VAL", alt="B")
    assert sequences(text + atom(ca[3], 4, "TRP")) == {"A": "GPVW"}


def test_molecules_that_repeat_their_numbers_keep_the_order_of_the_file():
    first, second = line_of(5), line_of(5, (0, 30, 0))
    (chain,) = protein_chains((pdb_text(first, " ") + "TER\n" + pdb_text(second, " ")).encode())
    np.testing.assert_allclose(chain.ca, np.vstack([first, second]), atol=1e-3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "damaged"),
        (b"<html>503 Service Unavailable</html>", "damaged"),
        (bytes(range(256)), "damaged"),
        (gzip.compress(example_text("1ubi_A").encode())[:-40], "damaged"),
        (pdb_text(line_of(9)).encode()[:-25], "damaged"),
        (cif_text(pdb_text(line_of(9))).encode()[:-25], "damaged"),
        (b"data_x\n_cell.length_a 10\n", "no protein"),
        (atom((0, 0, 0), 1, "HOH", name=" O  ", het=True).encode(), "no protein"),
        (atom((0, 0, 0), 1, "CA", name="CA  ", het=True).encode(), "no protein"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_name_their_cause(data, cause):
    with pytest.raises(UnusableFile) as error:
        protein_chains(data)
    assert error.value.cause == cause


def test_unpacking_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10**6)
    with pytest.raises(UnusableFile) as error:
        protein_chains(gzip.compress(b" " * 10**7))
    assert error.value.cause == "too large"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.booleans(), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=4)), max_size=6))
def test_garbled_files_are_read_or_refused(as_cif, edits):
    text = pdb_text(line_of(6))
    data = bytearray((cif_text(text) if as_cif else text).encode())
    for place, junk in edits:
        start = int(place * len(data))
        data[start : start + 2] = junk
    try:
        chains = protein_chains(bytes(data))
    except UnusableFile as error:
        assert str(error)
    else:
        assert 0 < sum(len(chain.ca) for chain in chains) <= 6
