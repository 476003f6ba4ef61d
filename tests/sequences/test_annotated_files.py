import gzip

import pytest

from foldlex import InputError
from foldlex.sequences.annotated_files import read_annotated
from sequences.samples import (
    PROVEN,
    SEQUENCE,
    USUAL,
    USUAL_LABELS,
    as_flat,
    as_json,
    as_tsv,
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="proteins", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_annotated(path, **options))

    return read


@pytest.mark.parametrize("write", [as_flat, as_json, as_tsv])
class TestEveryUniProtFormat:
    def test_features_become_labels(self, read, write):
        (protein,) = read(write(USUAL))
        assert (protein.id, protein.sequence, protein.labels) == ("P12345", SEQUENCE, USUAL_LABELS)

    def test_as_people_save_it(self, read, write):
        text = write(USUAL)
        windows = "\r\n" + text.replace("\n", "\r\n")
        assert read(windows.encode("utf-8-sig")) == read(text.encode("utf-16")) == read(text)
        assert read(gzip.compress(text.encode()), "proteins.gz") == read(text)

    @pytest.mark.parametrize(
        ("feature", "labels"),
        [
            (("SIGNAL", "1..?", ""), "U" * 51 + "." * 29),
            (("SIGNAL", "<1..10", ""), "U" * 10 + "." * 70),
            (("SIGNAL", "1..10", "Not cleaved"), "U" * 10 + "." * 70),
            (("TRANSMEM", "?21..40", "Helical"), "." * 20 + "U" * 20 + "." * 40),
            (("TRANSMEM", "71..>80", "Helical"), "." * 70 + "U" * 10),
            (("TRANSMEM", "?..?", "Helical"), "U" * 80),
            (("TRANSMEM", "P12345-2:90..110", "Helical"), "." * 80),
        ],
    )
    def test_doubtful_features_are_no_evidence(self, read, write, feature, labels):
        assert read(write([(*feature, PROVEN)]))[0].labels == labels

    def test_predicted_features_can_be_set_aside_without_becoming_negatives(self, read, write):
        assert read(write(USUAL), experimental=True)[0].labels == USUAL_LABELS.replace("M", "U")

    def test_every_compartment_has_its_side(self, read, write):
        sides = {
            "O": "Extracellular; Lumenal, thylakoid; Periplasmic; Vacuolar; Intragranular;"
            " Exoplasmic loop; Peroxisomal; Peroxisomal matrix; Glyoxysomal; Perinuclear space;"
            " Mitochondrial intermembrane; Virion surface; Vesicular; Non-cytoplasmic",
            "I": "Cytoplasmic; Mother cell cytoplasmic; Mitochondrial matrix; Stromal; Nuclear;"
            " Intravirion",
            ".": "Unknown",
        }
        for side, notes in sides.items():
            for note in notes.split("; "):
                assert read(write([("TOPO_DOM", "1..80", note, PROVEN)]))[0].labels[0] == side, note

    @pytest.mark.parametrize(
        ("features", "signal_type"),
        [
            ([("SIGNAL", "1..10", "")], "sec"),
            ([("SIGNAL", "1..30", "Tat-type signal")], "tat"),
            (
                [("SIGNAL", "1..21", ""), ("LIPID", "22..22", "S-diacylglycerol cysteine")],
                "lipoprotein",
            ),
            (
                [("SIGNAL", "1..21", "")],
                None,
            ),  # Before a cysteine, which may or may not get a lipid.
            ([("TRANSIT", "1..21", "Mitochondrion")], None),
        ],
    )
    def test_the_type_of_a_signal_peptide_is_read(self, read, write, features, signal_type):
        (protein,) = read(write([(*feature, PROVEN) for feature in features]))
        assert (protein.signal_type, protein.transit) == (signal_type, features[0][0] == "TRANSIT")

    def test_an_isoform_has_only_its_own_features(self, read, write):
        own = ("TRANSMEM", "P12345-2:1..20", "Helical", PROVEN)
        assert read(write([*USUAL, own], "P12345-2"))[0].labels == "M" * 20 + "U" * 60

    def test_a_fragment_may_lack_its_n_terminus(self, read, write):
        assert read(write([], fragment=True))[0].labels == "U" + "." * 79

    def test_a_feature_past_the_end_is_refused(self, read, write):
        with pytest.raises(InputError, match=r"80 residues, but a TRANSMEM feature at 70\.\.90"):
            read(write([("TRANSMEM", "70..90", "Helical", PROVEN)]))


def test_the_feature_table_of_before_2019(read):
    text = as_flat([]).replace("SQ ", "FT   TRANSMEM     21     40       Helical (Potential).\nSQ ")
    assert read(text)[0].labels == "." * 20 + "M" * 20 + "." * 40


def test_three_line_labels_of_several_tools(read):
    tmbed, deep = read(">a\nmkllaellkd*\nSS2HHhh1U.\n\n>b | TM\nMKLLAE\nIIMMOP\n")
    assert (tmbed.sequence, tmbed.labels) == ("MKLLAELLKD", "SSOMMMMIU.")
    assert [region[1:] for region in tmbed.regions if region.label == "M"] == [(4, 5), (6, 7)]
    assert (deep.id, deep.labels) == ("b", "IIMMOO")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "is empty"),
        (">a\nMKLLAE\n>b\nMKLLAE\n", "plain FASTA has no labels"),
        (">a\nMKLLAE\nIIMM\n", "6 residues but 4 labels"),
        (">a\nMKLLAE\nIIMM??\n", "not a label"),
        (">a\nMK-LAE\nIIMMOO\n", "gaps or numbers"),
        (">a\nMKLLAE\nIIMMOO\n" * 2, "'a' is repeated"),
        (as_flat(USUAL)[:-20], "cut off"),
        (as_json(USUAL)[:-20], "not UniProtKB JSON"),
        (as_json(USUAL).replace("EXACT", "ROUGH"), "the modifier 'ROUGH'"),
        ('{"messages": ["Bad request"]}', "lacks 'primaryAccession'"),
        (f"Entry\tSequence\nP12345\t{SEQUENCE}\n", "export it from UniProt again"),
        (as_tsv([("TRANSMEM", "21-40", "", PROVEN)]), "line 2: 'TRANSMEM 21-40"),
    ],
)
def test_unusable_files_name_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)
