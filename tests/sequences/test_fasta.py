import gzip

import pytest
from Bio import AlignIO, SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from hypothesis import given
from hypothesis import strategies as st

from foldlex import InputError
from foldlex.sequences.fasta import Record, as_records, read_fasta

CLEAN = ">sp|P1|a_B first protein\nMKLVEE\nDRW\n>2\nMXUBZ\n"
EXPECTED = [Record("sp|P1|a_B", "MKLVEEDRW"), Record("2", "MXUBZ")]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "in.fasta"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_fasta(path))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n"),
        CLEAN.replace("DRW", "drw*"),
        CLEAN.replace("MKLVEE", "1 MK-LV ..EE"),
        CLEAN.replace(">2", "\ufeff>2"),
        "; a comment\n" + CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("first", "prémier").encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=lambda _: "",
)
def test_files_as_people_save_them_read_alike(read, content):
    assert read(content) == EXPECTED


def fasta(texts):
    return "".join(f">p{number}\n{text}\n" for number, text in enumerate(texts))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["MK*LE*"], ["MKXLE"]),
        (["MK.LE."], ["MKXLE"]),
        (["MK..LE", ".DEW"], ["MKXXLE", "XDEW"]),
        (["MK*LEW", "MK.LEW"], ["MKXLEW", "MKXLEW"]),
        (["MK**LEW", "MK..LEW"], ["MKXXLEW", "MKXXLEW"]),
        (["MK.LEW", "DEQRRS"], ["MKXLEW", "DEQRRS"]),
        (["MKLEW.", "MKLEF."], ["MKLEW", "MKLEF"]),
        (["MK.LEW", "MKALEW", "MKLE"], ["MKXLEW", "MKALEW", "MKLE"]),
        (["MK-LE", "MK.LEWWW"], ["MKLE", "MKXLEWWW"]),
    ],
)
def test_a_stop_keeps_its_position(read, texts, expected):
    assert [record.sequence for record in read(fasta(texts))] == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["MK.LEW", "MKaL-W"],  # A2M
        ["MK..LEW", "MKAALEW", "MKA.LEW"],  # Pfam
        ["MK.LEW.", ".KALEWD"],
        ["MK.LEW..", "MKALEWDD"],
        ["MK.L--W"],  # One row of an alignment.
        ["MKLE.WLEDEW\n...........", "MKLEAWLEDEW\nDEWLKKEDEWL"],
    ],
)
def test_in_an_alignment_a_dot_is_a_gap(read, texts):
    expected = ["".join(filter(str.isalpha, text)).upper() for text in texts]
    assert [record.sequence for record in read(fasta(texts))] == expected


def test_dots_for_stars_change_nothing_in_a_proteome(read, repository):
    proteins = list(read_fasta(repository / "resources/sequences/proteins.fasta"))
    stopped = [f"{text[:20]}*{text[21:]}*" for _, text in proteins]
    records = read(fasta(stopped).replace("*", "."))
    assert records == read(fasta(stopped))
    assert [len(text) for _, text in records] == [len(text) for _, text in proteins]


def test_biopythons_objects_are_sequences(tmp_path):
    path = tmp_path / "in.fasta"
    path.write_text(CLEAN)
    with path.open() as file:
        records = list(SeqIO.parse(file, "fasta"))
    for given_as in (
        records,
        iter(records),
        SeqIO.to_dict(records),
        {r.id: r.seq for r in records},
    ):
        assert list(as_records(given_as)) == EXPECTED
    assert list(as_records(records[0])) == EXPECTED[:1]
    assert list(as_records(Seq("MKL"))) == [Record("sequences_1", "MKL")]
    unnamed = as_records([SeqRecord(Seq("MKL")), SeqRecord(Seq("mk.e"))], "positives")
    assert list(unnamed) == [Record("positives_1", "MKL"), Record("positives_2", "MKXE")]
    path.write_text(">a\nMK..LEW\n>b\nMKAALEW\n")
    assert next(as_records(AlignIO.read(path, "fasta"))) == Record("a", "MKLEW")


@pytest.mark.parametrize(
    "sequence", ["AGGACTAAGGCTAGAAGTCAG", "G" * 200, "GAGAGT" * 40, "GAGAGS" * 40, "NNGT" * 30]
)
def test_peptides_and_repeats_are_not_nucleotides(read, sequence):
    assert read(f">a\n{sequence}\n")[0].sequence == sequence


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (">a\nMKL\n>a again\nMKV\n", "'a' is repeated"),
        (">a\n>b\nMKL\n", "'a' is an empty record"),
        (">a\nMKL\n>b\n*\n", "'b' is an empty record"),
        (">a\n" + "ATGCGTNA" * 10, "nucleotide"),
        (">a\n" + "augc" * 20, "nucleotide"),
        ("".join(f">p{k}\nATGCGTACGTTAGCATGCAT\n" for k in range(12)), "nucleotide"),
        ("\n\n", "is empty"),
        ("MKLV\n>a\nMKL\n", "line 1"),
        (">a\nMKL\n>\nMKL\n", "line 3: the header has no id"),
        (">a\nMK.LEW\n>b\nMKALEW\n", "position 3 that may be a stop codon"),
        (">a\nMK?L\n", "'\\?' at position 3"),
        (">a | TM\nMKLLVVLAWRRK\nOOMMMMMMMIII\n", "labels"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip"),
    ],
    ids=lambda _: "",
)
def test_bad_input_names_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_header_in_a_windows_encoding_is_read(read):
    assert read(">protéine\nMKL\n".encode("cp1252"))[0].id == "protéine"


def test_records_come_before_the_file_is_read_to_its_end(tmp_path):
    path = tmp_path / "in.fasta"
    path.write_text(">a\nMKL\n>b\nMKV\n>c\n?\n")
    assert next(read_fasta(path)) == Record("a", "MKL")


@given(
    st.dictionaries(
        st.text("abZ09|_.:>=#é", min_size=1), st.text("DEFHKLRWYX", min_size=1), min_size=1
    ),
    st.integers(1, 80),
)
def test_any_line_width_round_trips(tmp_path_factory, proteins, width):
    path = tmp_path_factory.mktemp("fasta") / "in.fasta"
    with path.open("w", encoding="utf-8") as file:
        for name, text in proteins.items():
            lines = [text[k : k + width] for k in range(0, len(text), width)]
            print(f">{name}", *lines, sep="\n", file=file)
    assert list(read_fasta(path)) == list(proteins.items())
