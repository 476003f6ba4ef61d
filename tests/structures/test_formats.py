import bz2
import gzip
import lzma

import gemmi
import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.structures import limits
from foldlex.structures.skips import UnusableFile
from structures.samples import (
    atom,
    binary_cif_tree,
    cif_text,
    example_ca,
    example_text,
    line_of,
    pdb_text,
    protein_chains,
)

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


def sequences(text):
    return {chain.name: chain.letters.tobytes().decode() for chain in protein_chains(text.encode())}


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


def among_categories(text, value):
    others = "".join(f"# \n_other{number}.value {value}\n" for number in range(30))
    return cif_text(text).replace("\n", f"\n{others}# \n", 1) + "# \n_last.value 1\n"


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
    "indented": each_line(lambda line: "    " + line),
    "single spaces": each_line(lambda line: " ".join(line.split())),
    "tabs": each_line(lambda line: "\t".join(line.split())),
    "block name with a space": lambda text: ("data_my " + cif_text(text)[5:]).encode(),
    "block without a name": lambda text: ("data_\n" + cif_text(text).partition("\n")[2]).encode(),
    "mmCIF among other categories": lambda text: among_categories(text, "a").encode(),
    "mmCIF with # in a text": lambda text: among_categories(text, "\n;a\n# b\n;").encode(),
    "atoms in the second block": lambda text: ("data_a\n_x.y 1\n" + cif_text(text)).encode(),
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
    (chain,) = protein_chains(pdb_text(first, " ") + pdb_text(second, " "))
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


def formatted(xyz, number, chain="A", serial=1, residue="LEU", name=" CA ", code=" "):
    """A line as a program writes it that gives each field a least width, and no greatest."""
    x, y, z = xyz
    return (
        f"ATOM  {serial:5d} {name} {residue:>3} {chain:>1}{number:4d}{code}   "
        f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00{7 + number % 5:6.2f}           C\n"
    )


@settings(max_examples=300)
@given(
    st.sampled_from(
        [["A"], [""], ["1", "2"], ["A1", "A2"], ["A", "AB"], ["nanobody", "antigen_1"]]
    ),
    st.sampled_from([1, 99_990, 9_999_990]),
    st.sampled_from([1, -3, 995, -1003, 9995, 123_456]),
    st.tuples(*[st.sampled_from([0, -130, -1030, 980, 9980, -12_345])] * 3),
    st.sampled_from([" ", "B"]),
)
def test_shifted_columns_are_repaired(names, serial, first, shift, code):
    if not -999 <= first <= 999 and names[-1][-1:].isdigit():
        first = 995  # Otherwise nothing shows where the chain's name ends.
    ca, text = example_ca()[:12] + np.array(shift, float), ""
    for offset, chain in enumerate(names):
        for i, xyz in enumerate(ca + offset):
            for name, step in ((" N  ", -1), (" CA ", 0), (" C  ", 1)):
                text += formatted(xyz + step, first + i, chain, serial, name=name, code=code)
                serial += 1
    chains = protein_chains(text)
    assert [chain.name for chain in chains] == names
    for offset, chain in enumerate(chains):
        np.testing.assert_allclose(chain.ca, ca + offset, atol=2e-3, rtol=0)
        assert chain.numbers.tolist() == list(range(first, first + 12))
        assert chain.insertion_codes.tobytes().decode() == code * 12
        assert chain.b_factors.tolist() == (7 + chain.numbers % 5).tolist()
        assert chain.letters.tobytes() == b"L" * 12


@pytest.mark.parametrize("length", range(2, 20))
def test_a_chain_name_of_any_length(length):
    name, ca = "ChainWithAVeryLongName"[:length], example_ca()[:5]
    (chain,) = protein_chains("".join(formatted(xyz, i, name) for i, xyz in enumerate(ca)))
    assert (chain.name, chain.ca.tolist()) == (name, ca.tolist())


@pytest.mark.parametrize(
    ("positions", "name", "numbers"),
    [
        (["LEU A9999    ", "LEU A10000   ", "LEU A10001   "], "A", [9999, 10000, 10001]),
        (["LEU A9999    ", "LEU AA000    ", "LEU AA001    "], "A", [9999, 10000, 10001]),
        (["LEU A9999    ", "LEU A****    ", "LEU A****    "], "A", [9999, 10000, 10001]),
        (["LEU A1 99    ", "LEU A1100    ", "LEU A1101    "], "A1", [99, 100, 101]),
        (["LEU AB 99    ", "LEU AB100    ", "LEU AB101    "], "AB", [99, 100, 101]),
        (["LEUABC  1    ", "LEUABC  2    ", "LEUABC  3    "], "ABC", [1, 2, 3]),
        (["LEU A1       ", "LEU A2       ", "LEU A3       "], "A", [1, 2, 3]),
        ([" LEU A  1    ", " LEU A  2    ", " LEU A  3    "], "A", [1, 2, 3]),
    ],
)
def test_fields_that_overflow_without_moving_the_coordinates(positions, name, numbers):
    lines = [atom(xyz, 1) for xyz in line_of(3)]
    text = "".join(x[:17] + field + x[30:] for x, field in zip(lines, positions, strict=True))
    (chain,) = protein_chains(text)
    assert (chain.name, chain.numbers.tolist(), chain.letters.tobytes()) == (name, numbers, b"LLL")
    np.testing.assert_allclose(chain.ca, line_of(3), atol=1e-3)


@pytest.mark.parametrize("pattern", ["{:8.2f}", "{:8.4f}", "{:9.3f}", "{:12.6f}", " {:.3e}"])
def test_coordinates_of_another_width_or_precision(pattern):
    ca = example_ca()[:9] - 20
    lines = [atom(xyz, i)[:30] + "".join(map(pattern.format, xyz)) for i, xyz in enumerate(ca)]
    (chain,) = protein_chains("  1.00  5.00\n".join([*lines, "END"]))
    np.testing.assert_allclose(chain.ca, ca, atol=6e-3)


@pytest.mark.parametrize(
    "coordinates", ["  26,381  25,361   2,894", " 26.3825.36 2.89", "  26.381"]
)
def test_a_line_that_cannot_be_repaired_is_named(coordinates):
    lines = pdb_text(line_of(5)).splitlines(keepends=True)
    lines[2] = lines[2][:30] + coordinates + "\n"
    with pytest.raises(UnusableFile, match="line 3: its coordinates cannot be told apart"):
        protein_chains("".join(lines))


def test_a_lost_coordinate_is_not_made_up_from_the_occupancy():
    lines = pdb_text(line_of(5)).splitlines(keepends=True)
    lines[2] = lines[2][:38] + " " * 8 + lines[2][46:]
    with pytest.raises(UnusableFile, match="line 3"):
        protein_chains("".join(lines))


def test_columns_are_decoded_as_gemmi_does(example_folder):
    for path in sorted((example_folder / "files").glob("*.pdb.gz"))[::8]:
        structure = gemmi.read_structure(str(path))
        sites = [x for x in structure[0].all() if x.atom.name == "CA"]
        sites = [x for x in sites if x.atom.altloc in "\0A"]
        (chain,) = protein_chains(path.read_bytes())
        assert chain.numbers.tolist() == [x.residue.seqid.num for x in sites]
        assert chain.ca.tolist() == np.float32([x.atom.pos.tolist() for x in sites]).tolist()
        assert np.nan_to_num(chain.b_factors).tolist() == [x.atom.b_iso for x in sites]


def test_long_mmcif_chain_names():
    text = cif_text(pdb_text(line_of(4), "Q") + pdb_text(line_of(3, (0, 9, 0)), "Z"))
    text = text.replace(" Q 1\n", " nanobody_heavy 1\n").replace("Zxp", "a_long_label")
    assert sequences(text) == {"nanobody_heavy": "LLLL", "Z": "LLL"}


@pytest.mark.parametrize("residue", ["XAA", "UNK", "ZZZ"])
@pytest.mark.parametrize("convert", [str, cif_text])
def test_a_chain_of_unknown_residues(residue, convert):
    assert sequences(convert(pdb_text(example_ca(), residue=residue))) == {"A": "X" * 76}


def test_molecules_of_one_chain_name_that_the_file_sets_apart():
    first, second = pdb_text(line_of(5)), pdb_text(line_of(4, (0, 30, 0)))
    assert sequences(first + "TER\n" + second) == {"A": "L" * 5, "A2": "L" * 4}
    segments = first.replace("\n", "      PROA\n") + second.replace("\n", "      PROB\n")
    assert sequences(segments) == {"PROA": "L" * 5, "PROB": "L" * 4}
    other = pdb_text(line_of(4, (0, 60, 0)), "B")
    assert list(sequences(first + other + second)) == ["A", "B", "A2"]
    ligand = atom((0, 30, 0), 1, "GLU")
    assert sequences(first + "TER\n" + ligand) == {"A": "L" * 5}
    fusion = pdb_text(line_of(5), first=1001) + "TER\n" + second
    assert sequences(fusion) == {"A": "L" * 9}
