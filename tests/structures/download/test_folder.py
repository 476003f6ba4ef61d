import errno
import gzip
import hashlib
import json
import shutil
import threading

import gemmi
import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex.cli.commands.download import download as command
from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from foldlex.io.ownership import DOWNLOADS, OwnedFolder
from foldlex.structures.download import fetcher
from foldlex.structures.download.folder import download_structures
from foldlex.structures.download.sets import describe_set
from structures.samples import atom, cif_text, column, example_ca, pdb_text, tar_bytes, write

CA = example_ca()
MONOMER = cif_text(pdb_text(CA)).encode()
PACKED = gzip.compress(MONOMER)
TRIMER = pdb_text(CA) + pdb_text(CA[:50] + 40, "B") + pdb_text(CA[:30] + 80, "b")
OUTAGE = (503, b"<html>503 Service Unavailable</html>", {})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def download(server, out):
    server.routes["/pdb/1abc.cif.gz"] = [PACKED]
    server.routes["/pdb/3tri.cif.gz"] = [gzip.compress(cif_text(TRIMER).encode())]

    def run(ids, **settings):
        result = download_structures(ids, out, **{"services": server.services, **settings})
        return {row["id"]: row["cause"] for row in result.failed.to_pylist()}

    return run


def lengths(folder):
    return column(read_structures(folder), "length")


def test_the_folder_reads_as_exactly_the_chains_asked_for(server, download, out):
    assert download("1ABC 3tri_B 3tri_b 3tri_Z") == {"3tri_Z": "no such chain"}
    assert lengths(out) == {"1abc": 76, "3tri_B": 50, "3tri_b": 30}
    assert sorted(server.log) == ["/pdb/1abc.cif.gz", "/pdb/3tri.cif.gz"]


def test_long_ids(server, download, out):
    server.routes["/pdb/pdb_1abc5678.cif"] = [MONOMER]
    assert download("pdb_00003tri_a PDB_1ABC5678") == {}
    assert lengths(out) == {"pdb_00003tri_a": 76, "pdb_1abc5678": 76}


@pytest.mark.parametrize(
    "trouble",
    [
        OUTAGE,
        (429, b"", {"Retry-After": 0}),
        (303, b"", {"Location": "1abc.cif.gz"}),
        b"<html>Sign in</html>",
        b"",
        b"{}",
        PACKED[:-30],
        (200, MONOMER[: MONOMER.rindex(b"ATOM")], {"Content-Length": len(MONOMER)}),
    ],
    ids=range(8),
)
def test_passing_trouble_is_retried(server, download, out, trouble):
    server.routes["/pdb/2xyz.cif.gz"] = [trouble, PACKED]
    assert download("2xyz") == {}
    assert lengths(out) == {"2xyz": 76}


def test_lasting_trouble_is_listed_and_never_kept(server, download, out):
    water = cif_text(atom((0, 0, 0), 1, "HOH", name=" O  ", het=True)).encode()
    for entry, answer in {
        "5out": OUTAGE,
        "5htm": b"<html>",
        "5cut": PACKED[:-9],
        "5wat": water,
    }.items():
        server.routes[f"/pdb/{entry}.cif.gz"] = [answer]
    expected = {"5out": "unavailable", "5htm": "bad response", "5cut": "bad response"}
    expected |= {"5wat": "no protein", "9zzz": "not found", "oops": "not an id"}
    assert download([*expected, "1abc"]) == expected
    assert pd.read_csv(out / "failed.tsv", sep="\t").id.tolist() == list(expected)
    assert {path.name for path in out.rglob("*.gz")} == {"1abc.cif.gz"}
    assert not list(out.rglob("*.partial"))
    server.routes["/pdb/5out.cif.gz"] = [PACKED]
    assert download("5out") == {}


def test_a_dead_server_is_soon_given_up(server, download, out):
    ids = [f"7a{n:02d}" for n in range(30)]
    server.routes |= {f"/pdb/{entry}.cif.gz": [OUTAGE] for entry in ids}
    with pytest.raises(InputError, match="nothing could be downloaded: 30 unavailable"):
        download(ids, connections=1, retries=0)
    assert len(server.log) == fetcher.MAX_OUTAGES
    assert len(pd.read_csv(out / "failed.tsv", sep="\t")) == 30


def test_an_oversized_answer_is_refused(server, download, monkeypatch):
    monkeypatch.setattr(fetcher, "MAX_FILE_BYTES", len(PACKED))
    assert download("1abc 3tri") == {"3tri": "too large"}


def test_downloads_run_side_by_side(server, download):
    together = threading.Barrier(3, timeout=10)

    def answer():
        together.wait()
        return PACKED

    server.routes |= {f"/pdb/8aa{n}.cif.gz": [answer] for n in "abc"}
    assert download("8aaa 8aab 8aac", retries=0) == {}


def serve_models(server, version, length):
    models = [("P05067-10", 20), ("P05067-4", 30), ("P05067", length)]
    answer = []
    for accession, count in models:
        path = f"/files/AF-{accession}-F1-model_v{version}.cif"
        body = gzip.compress(cif_text(pdb_text(CA[:count], b=91.0)).encode())
        # One model is labelled as gzip; the others are gzip under a plain name.
        server.routes[f"/alphafold{path}"] = [
            (200, body, {"Content-Encoding": "gzip"} if count == 30 else {})
        ]
        entry = {"modelEntityId": f"AF-{accession}-F1", "uniprotAccession": accession}
        answer.append({**entry, "cifUrl": server.services.alphafold + path})
    for accession, _ in models:
        server.routes[f"/alphafold/api/prediction/{accession}"] = [json.dumps(answer).encode()]


def test_alphafold_models_by_accession(server, download, out):
    serve_models(server, 6, 60)
    server.routes["/alphafold/api/prediction/A0A6M1CKG1"] = [(404, b"{}", {})]
    failed = download("P05067 AF-P05067-4-F1-model_v4 A0A6M1CKG1 AF-P05067-F2")
    assert failed == {"A0A6M1CKG1": "not found", "AF-P05067-F2": "not found"}
    structures = read_structures(out)
    assert column(structures, "length") == {"AF-P05067-F1": 60, "AF-P05067-4-F1": 30}
    assert sorted(column(structures, "accession").values()) == ["P05067", "P05067-4"]


def test_a_new_version_comes_with_refresh_and_an_outage_loses_nothing(server, download, out):
    serve_models(server, 6, 60)
    download("P05067")
    server.routes.clear()
    serve_models(server, 7, 70)
    download("P05067")
    assert lengths(out) == {"AF-P05067-F1": 60}
    download("P05067", refresh=True)
    assert lengths(out) == {"AF-P05067-F1": 70}
    server.routes["/alphafold/api/prediction/P05067"] = [OUTAGE]
    assert download("P05067", refresh=True) == {}
    assert lengths(out) == {"AF-P05067-F1": 70}


def test_an_answer_cannot_name_a_local_file(server, download, tmp_path):
    entry = {"modelEntityId": "AF-P12345-F1", "cifUrl": write(tmp_path / "x.cif", MONOMER).as_uri()}
    server.routes["/alphafold/api/prediction/P12345"] = [json.dumps([entry]).encode()]
    assert download("1abc P12345") == {"P12345": "bad response"}


SET_FILES = {
    "scope/" + describe_set("scope40").classification: (
        b"# dir.cla.scope.txt\nd1dan.1\t1dan\tT:,U:91-106\tb.1.2.1\t21953\tcl=48724\n"
        b"d2gkma_\t2gkm\tA:\ta.1.1.1\t1\tcl=1\nd9zzza_\t9zzz\tA:\tc.1.1.1\t2\tcl=2\n"
    ),
    "scope/" + describe_set("scope40").names: (
        b"# dir.des\r\n1\tcf\ta.1\t-\tGlobin-like\r\n2\tsf\ta.1.1\t-\tGlobins\r\n"
        b"3\tfa\ta.1.1.1\t-\tTruncated hemoglobin\r\n4\tdm\ta.1.1.1\t-\tA protein\r\n"
    ),
    "cath/" + describe_set("cath40").names: (
        b"# CATH\n1.10.8    1oaiA00    :Helicase, Ruva Protein; domain 3\n"
        b"1.10.8.10    1oaiA00    :\n1.10.8.20    3hx3A01    :Another\n"
    ),
    "scope/" + describe_set("scope40").archive: tar_bytes(
        [("pdbstyle-2.08/da/d1dan.1.ent", TRIMER), ("pdbstyle-2.08/gk/d2gkma_.ent", pdb_text(CA))]
    ),
    "cath/" + describe_set("cath40").classification: (
        b"# CATH\n1oaiA00     1    10     8    10     1     1     1     1     1    59 1.000\n"
    ),
    "cath/" + describe_set("cath40").archive: tar_bytes([("dompdb/1oaiA00", pdb_text(CA[:59]))]),
}


def labels_in(folder):
    return dict(pd.read_csv(folder / "labels.tsv", sep="\t")[["id", "label"]].to_numpy())


def names_in(folder):
    table = pd.read_csv(folder / "labels.tsv", sep="\t", index_col="id").drop(columns="label")
    return {id_: row.dropna().tolist() for id_, row in table.iterrows()}


def test_sets_come_with_labels_that_join_their_ids(server, download, out):
    server.routes |= {f"/{path}": [body[:10], body] for path, body in SET_FILES.items()}
    assert download("scope40 scope95") == {"scope95": "not found"}
    assert download("cath40", keep=True) == {}
    assert labels_in(out) == {"1oaiA00": "1.10.8.10", "d1dan.1": "b.1.2.1", "d2gkma_": "a.1.1.1"}
    assert names_in(out) == {
        "1oaiA00": ["Helicase, Ruva Protein; domain 3"],
        "d1dan.1": [],
        "d2gkma_": ["Globin-like", "Globins", "Truncated hemoglobin"],
    }
    assert lengths(out) == {"1oaiA00": 59, "d1dan.1": 156, "d2gkma_": 76}
    download("1abc")
    assert not (out / "labels.tsv").exists()


def test_a_set_whose_names_are_missing_keeps_its_labels(server, download, out, caplog):
    server.routes |= {f"/{path}": [body] for path, body in SET_FILES.items() if "names" not in path}
    assert download("cath40") == {}
    assert (labels_in(out), names_in(out)) == ({"1oaiA00": "1.10.8.10"}, {"1oaiA00": []})
    assert "cath40 will have no names" in caplog.text


def test_labels_without_the_columns_of_names_are_kept(server, download, out):
    server.routes |= {f"/{path}": [body] for path, body in SET_FILES.items()}
    with OwnedFolder(out, DOWNLOADS).writing() as folder:  # As release 0.1 left it.
        write(out / "labels.tsv", "id\tlabel\nd1abca_\ta.2.1.1\n")
        folder.adopt("labels.tsv")
    download("cath40", keep=True)
    assert labels_in(out) == {"1oaiA00": "1.10.8.10", "d1abca_": "a.2.1.1"}


def test_a_local_folder_can_stand_for_a_server(server, download, out, tmp_path):
    for path, body in SET_FILES.items():
        write(tmp_path / path, body)
    download("cath40", services=server.services._replace(cath=str(tmp_path / "cath")))
    assert labels_in(out) == {"1oaiA00": "1.10.8.10"}
    assert server.log == []


def test_the_cache_outlives_the_folder(server, download, out, tmp_path):
    download("1abc 3tri", cache=tmp_path / "cache")
    shutil.rmtree(out)
    server.log.clear()
    download("3tri_B", cache=tmp_path / "cache")
    assert (server.log, lengths(out)) == ([], {"3tri_B": 50})


def test_ids_taken_off_the_list_leave_but_the_users_files_stay(download, out):
    download("1abc 3tri_A 3tri_B")
    mine = [
        write(out / name, pdb_text(CA[:9])) for name in ("mine.pdb", "3tri_B.cif.gz", "3tri.cif.gz")
    ]
    assert download("1abc 3tri") == {"3tri": "file exists"}
    assert lengths(out) == {"1abc": 76, "3tri": 9, "3tri_B": 9, "mine": 9}
    assert all(path.read_text() == pdb_text(CA[:9]) for path in mine)


def test_the_users_tables_are_not_overwritten(download, out, tmp_path):
    download("1abc 9zzz")
    with pytest.raises(InputError, match="an input"):
        download(out / "failed.tsv")
    write(out / "labels.tsv", "mine")
    with pytest.raises(InputError, match="--labels"):
        download("cath40")
    download("1abc")
    assert (out / "labels.tsv").read_text() == "mine"


def test_the_command(server, download, out, tmp_path):
    arguments = [write(tmp_path / "ids.csv", "PDB,Chain\n3tri,B\n9zzz,A\n"), "1abc", "-o", out]
    arguments += ["--failed", tmp_path / "failed.parquet", "--labels", tmp_path / "labels.parquet"]
    arguments += [f"--{name}-url={url}" for name, url in server.services._asdict().items()]
    assert CliRunner().invoke(command, list(map(str, arguments))).exit_code == 0
    assert lengths(out) == {"1abc": 76, "3tri_B": 50}
    assert pd.read_parquet(tmp_path / "failed.parquet").id.tolist() == ["9zzz_A"]
    assert pd.read_parquet(tmp_path / "labels.parquet").empty


def test_a_cut_between_two_atoms_is_noticed_without_a_stated_length(server, download, out):
    whole = (
        MONOMER.replace(
            b"\nloop_\n_atom_site.", b"\n_audit_conform.dict_name x\n#\nloop_\n_atom_site."
        )
        + b"#\n"
    )
    cut = whole[: whole.rindex(b"ATOM")]
    server.routes["/pdb/2xyz.cif.gz"] = [(200, cut, {"Content-Length": "unknown"}), whole]
    assert download("2xyz") == {}
    assert lengths(out) == {"2xyz": 76}


def test_a_full_disk_stops_the_run_and_the_next_one_ends_whole(download, out, monkeypatch):
    def copy_half(source, target):
        target.write_bytes(source.read_bytes()[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="the disk is full"):
        patch.setattr(shutil, "copyfile", copy_half)
        download("1abc")
    assert not [*out.glob("*.gz"), *out.rglob("*.partial")]
    assert download("1abc") == {}
    assert lengths(out) == {"1abc": 76}


def named(id_, length):
    """A gzipped model that gives itself this id."""
    text = cif_text(pdb_text(CA[:length], b=91.0))
    return gzip.compress(f"data_{id_}\n{text.partition(chr(10))[2]}".encode())


def serve_pieces(server, accession, pieces, **others):
    """`pieces` maps each id to its first and last residue."""
    answer = []
    for id_, (start, end) in pieces.items():
        server.routes[f"/files/{id_}.cif"] = [named(id_, end - start + 1)]
        answer.append(
            {"modelEntityId": id_, "uniprotAccession": accession, "cifUrl": f"/files/{id_}.cif"}
            | {"sequenceStart": start, "sequenceEnd": end, **others.get(id_, {})}
        )
    server.routes[f"/alphafold/api/prediction/{accession}"] = [json.dumps(answer).encode()]


def notes_in(folder):
    return pd.read_csv(folder / "notes.tsv", sep="\t").to_numpy().tolist()


FIRST, SECOND, DIMER = (f"AF-000000000000000{n}" for n in (1, 2, 3))
PIECES = {FIRST: (101, 140), SECOND: (11, 60)}


def test_each_piece_of_a_protein_is_saved_under_its_own_id(server, download, out, caplog):
    serve_pieces(server, "P12345", PIECES | {DIMER: (1, 70)}, **{DIMER: {"isComplex": True}})
    for _ in range(2):
        server.log.clear()
        assert download("p12345") == {}
        assert lengths(out) == {FIRST: 40, SECOND: 50}
        assert notes_in(out) == [
            ["p12345", f"{FIRST}.cif.gz", "piece", "residues 101-140"],
            ["p12345", f"{SECOND}.cif.gz", "piece", "residues 11-60"],
        ]
    assert server.log == []
    assert "only pieces of p12345 (2)" in caplog.text
    assert download("1abc AF-P12345-F1") == {"AF-P12345-F1": "not found"}
    assert lengths(out) == {"1abc": 76}
    assert not (out / "notes.tsv").exists()


def test_the_first_fragment_is_not_the_protein_but_a_whole_model_is(server, download, out):
    serve_pieces(server, "P12345", {"AF-P12345-F1": (1, 40), "AF-P12345-F2": (21, 70)})
    serve_pieces(server, "Q12345", PIECES | {"AF-Q12345-F1": (1, 76)})
    download("P12345 Q12345")
    assert lengths(out) == {"AF-P12345-F1": 40, "AF-P12345-F2": 50, "AF-Q12345-F1": 76}
    assert {row[0] for row in notes_in(out)} == {"P12345"}


def test_a_piece_that_fails_stops_no_other_and_an_outage_removes_none(server, download, out):
    serve_pieces(server, "P12345", PIECES)
    del server.routes[f"/files/{FIRST}.cif"]
    assert download("P12345") == {"P12345": "not found"}
    server.routes["/alphafold/api/prediction/P12345"] = [OUTAGE]
    assert download("1abc P12345") == {"P12345": "unavailable"}
    assert lengths(out) == {"1abc": 76, SECOND: 50}
    assert [row[1] for row in notes_in(out)] == [f"{SECOND}.cif.gz"]


def test_an_answer_cannot_choose_a_files_path(server, download):
    serve_pieces(server, "P12345", {"AF-1/../../x": (1, 40)})
    assert download("1abc P12345") == {"P12345": "not found"}


def as_released(out, model, content):
    """The cache, the file and the record that release 0.1 left for this model."""
    name = f"{model}.cif.gz"
    for path in (out / name, out / ".foldlex-cache/alphafold" / name):
        write(path, content)
    record = {"files": {name: hashlib.sha256(content).hexdigest()}, "format": 1}
    (out / ".foldlex-downloads.json").write_text(json.dumps(record))


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("stated", [FIRST, "model"])
def test_a_piece_saved_by_the_release_does_not_pass_for_the_whole(
    server, download, out, stated, keep
):
    as_released(out, "AF-P12345-F1", named(stated, 40))
    serve_pieces(server, "P12345", PIECES)
    assert download("P12345", keep=keep) == {}
    assert lengths(out) == {FIRST: 40, SECOND: 50}


def test_such_a_piece_is_renamed_even_if_it_is_not_asked_for(download, out):
    as_released(out, "AF-P12345-F1", named(FIRST, 40))
    download("1abc", keep=True)
    assert lengths(out) == {"1abc": 76, FIRST: 40}


def test_a_whole_model_cached_by_the_release_is_not_fetched_again(server, download, out):
    as_released(out, "AF-P12345-F1", named("AF-P12345-F1", 60))
    assert download("P12345") == {}
    assert (server.log, lengths(out)) == ([], {"AF-P12345-F1": 60})


def test_the_record_of_the_release_says_which_files_are_ours(download, out, repository):
    shutil.copytree(repository / "tests/released/downloads", out)
    download("1abc", keep=True)
    assert (out / "1a8o.cif.gz").exists()
    download("1abc")
    assert lengths(out) == {"1abc": 76}


def test_assemblies_and_their_chains(server, download, out):
    structure = gemmi.read_pdb_string(TRIMER)
    structure.setup_entities()
    structure.rename_chain("B", "A-2")
    server.routes["/pdb/3tri-assembly1.cif.gz"] = [
        structure.make_mmcif_document().as_string().encode()
    ]
    assert download("3tri-assembly1_A 3tri-assembly1.cif.gz_A-2 3tri-assembly1_B") == {
        "3tri-assembly1_B": "no such chain"
    }
    assert lengths(out) == {"3tri-assembly1_A": 76, "3tri-assembly1_A-2": 50}
    assert server.log == ["/pdb/3tri-assembly1.cif.gz"]
    download("3tri-assembly1")
    assert sorted(lengths(out).values()) == [30, 50, 76]


def test_a_mirror_without_assemblies_gives_only_the_entrys_own_chains(download, out):
    failed = download("3tri-assembly2_B 3tri-assembly2_B-2 3tri-assembly2")
    assert failed == {"3tri-assembly2_B-2": "not found", "3tri-assembly2": "not found"}
    assert lengths(out) == {"3tri-assembly2_B": 50}


def test_a_chain_keeps_all_its_models(server, download, out):
    models = "".join(f"MODEL {n:8}\n{TRIMER}ENDMDL\n" for n in (1, 2))
    server.routes["/pdb/2nmr.cif.gz"] = [cif_text(models).encode()]
    download("2nmr_B")
    structure = gemmi.read_structure(str(out / "2nmr_B.cif.gz"))
    assert [[chain.name for chain in model] for model in structure] == [["B"], ["B"]]


def test_obsolete_entries_are_flagged_also_from_the_cache(server, download, out, caplog):
    status = "_pdbx_database_status.status_code {}\n"
    history = "_pdbx_database_PDB_obs_spr.id {}\n_pdbx_database_PDB_obs_spr.pdb_id {}\n"
    for entry, header in {
        "1old": status.format("OBS") + history.format("OBSLTE", "'2NEW 3NEW'"),
        "1bad": status.format("OBS"),
        "2new": status.format("REL") + history.format("SPRSDE", "2NEW") + "_x.y 'NOT OBSERVED'\n",
    }.items():
        server.routes[f"/pdb/{entry}.cif.gz"] = [MONOMER + header.encode()]
    for _ in range(2):
        caplog.clear()
        assert download("1old_A 1bad 2new") == {}
        assert notes_in(out) == [
            ["1old_A", "1old_A.cif.gz", "obsolete", "replaced by 2new, 3new"],
            ["1bad", "1bad.cif.gz", "obsolete", "withdrawn without a successor"],
        ]
        assert "obsolete in the PDB: 1old_A (replaced by 2new, 3new), 1bad" in caplog.text
    write(out / "notes.tsv", "mine")
    download("1bad")
    assert (out / "notes.tsv").read_text() == "mine"
