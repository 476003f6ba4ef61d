import errno
import gzip
import json
import shutil
import threading

import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex.cli.commands.download import download as command
from foldlex.core.errors import InputError
from foldlex.structures.download import entries, fetching
from foldlex.structures.download.downloading import download_structures
from foldlex.structures.download.sets import describe_set
from foldlex.structures.reading import read_structures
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
    assert len(server.log) == fetching.OUTAGES_TO_GIVE_UP
    assert len(pd.read_csv(out / "failed.tsv", sep="\t")) == 30


def test_an_oversized_answer_is_refused(server, download, monkeypatch):
    monkeypatch.setattr(entries, "MAX_FILE_BYTES", len(PACKED))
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
    assert structures.table["plddt"].null_count == 0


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
    "scope/" + describe_set("scope40").archive: tar_bytes(
        [("pdbstyle-2.08/da/d1dan.1.ent", TRIMER), ("pdbstyle-2.08/gk/d2gkma_.ent", pdb_text(CA))]
    ),
    "cath/" + describe_set("cath40").classification: (
        b"# CATH\n1oaiA00     1    10     8    10     1     1     1     1     1    59 1.000\n"
    ),
    "cath/" + describe_set("cath40").archive: tar_bytes([("dompdb/1oaiA00", pdb_text(CA[:59]))]),
}


def labels_in(folder):
    return dict(pd.read_csv(folder / "labels.tsv", sep="\t").to_numpy())


def test_sets_come_with_labels_that_join_their_ids(server, download, out):
    server.routes |= {f"/{path}": [body[:10], body] for path, body in SET_FILES.items()}
    assert download("scope40 scope95") == {"scope95": "not found"}
    assert download("cath40", keep=True) == {}
    assert labels_in(out) == {"1oaiA00": "1.10.8.10", "d1dan.1": "b.1.2.1", "d2gkma_": "a.1.1.1"}
    assert lengths(out) == {"1oaiA00": 59, "d1dan.1": 156, "d2gkma_": 76}
    download("1abc")
    assert not (out / "labels.tsv").exists()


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
    with pytest.raises(InputError, match="would be overwritten"):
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
