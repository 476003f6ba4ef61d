"""What the page is told of labels, clusters and metadata."""

import numpy as np
import pandas as pd
import pytest

from foldlex import read_structures
from foldlex.report.atlas import Atlas
from foldlex.report.details import PageDetails
from foldlex.report.families import family_data
from foldlex.report.labels import transferred_label_columns
from foldlex.results.run import Run
from foldlex.structures.labels import read_labels


def test_transferred_labels_have_a_named_column_for_each_level(tmp_path):
    (tmp_path / "labels.csv").write_text("id,label,fold_name\nx,c.69.1.1,Hydrolases\ny,a.4.5.1,\n")
    of_domains = [["c.69.1.1"], ["c.69"], ["a.4.5", "c.69.1", "c.69.1.1"], []]
    columns = transferred_label_columns(of_domains, read_labels(tmp_path / "labels.csv"))
    assert {level: column.cells() for level, column in columns.items()} == {
        "class": ["c", "c", "a + c", None],
        "fold": ["c.69", "c.69", "a.4 + c.69", None],
        "superfamily": ["c.69.1", None, "a.4.5 + c.69.1", None],
        "label": ["c.69.1.1", "c.69", "a.4.5 + c.69.1 + c.69.1.1", None],
    }
    assert columns["fold"].captions == ["c.69: Hydrolases", "a.4 + c.69: Hydrolases"]


def test_a_cluster_is_named_by_the_level_that_its_members_share(results):
    table = pd.read_parquet(results / "classification.parquet")
    rows = table.index[table.label.str.startswith("b.47")]
    table.loc[rows, "label"] = [f"b.47.1.{k + 1}" for k in range(len(rows))]
    table.to_parquet(results / "classification.parquet")
    columns = Atlas.of(Run.open(results)).columns
    assert columns["fold"].captions[0] == "1 · b.47: Trypsin fold"
    assert columns["family"].captions[0] == "1 · b.47.1: Trypsin fold"


def test_a_small_known_domain_does_not_name_a_cluster(results):
    table = pd.read_parquet(results / "classification.parquet")
    proteases = table[table.label.str.startswith("b.47")]
    new = proteases.assign(label="no match", level=None, novelty="new", length=1_000)
    pd.concat([table, new]).to_parquet(results / "classification.parquet")
    atlas = Atlas.of(Run.open(results))
    representative = atlas.ids.names[atlas.levels["fold"].representatives[0]]
    assert atlas.columns["fold"].captions[0] == f"1 · {representative}"
    assert "b.47" in atlas.columns["transferred_fold"].values


def test_a_row_of_metadata_serves_every_chain_of_its_file(example_folder, tmp_path):
    chains = read_structures([example_folder / "files" / f"2hhb_{x}.pdb.gz" for x in "AB"])
    both = chains.to_frame()[["id", "sequence", "ca"]].assign(chain=["A", "B"], file="in/2hhb.cif")
    read_structures(both).write(tmp_path / "structures.parquet")
    (tmp_path / "about.csv").write_text("file,ligand\n2hhb.cif,haem\n1mbn.cif,haem\n")
    named = {"structures": tmp_path / "structures.parquet"}
    atlas = Atlas.of(Run.open(named, metadata=tmp_path / "about.csv"))
    assert atlas.columns["ligand"].cells() == ["haem", "haem"]
    assert atlas.unmatched[0].ids == ["1mbn.cif"]


def test_every_cluster_of_one_has_a_nearest(results):
    # A protease is put alone, with no hit to a representative; ubiquitin has no hit at all.
    table = pd.read_parquet(results / "clusters.parquet")
    own = (table.id == "1ae5_A") & (table.level == "family")
    table.loc[own, ["cluster", "size", "representative"]] = 99, 1, "1ae5_A"
    table.loc[own, "next_representative"] = None
    table.to_parquet(results / "clusters.parquet")
    atlas = Atlas.of(Run.open(results))
    level, ids = family_data(atlas, PageDetails(atlas).hits, None)["family"], atlas.ids.names
    assert (level["next"][atlas.columns["family"].counts == 1] >= 0).all()

    hits = pd.read_parquet(results / "hits.parquet").query("query == '1ae5_A' != target")
    assert ids[level["next"][-1]] == hits.target.iloc[0] and not level["nextIsCosine"][-1]
    assert level["nextScore"][-1] == pytest.approx(hits.score.iloc[0])

    index, heads = atlas.run.index, [ids[row] for row in level["representatives"]]
    members = [index.structures.ids.index(id_) for id_ in heads]
    profiles = index.encodings.whole_profiles(index.encoding_of[members]).astype(float)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
    code = heads.index("1ubi_A")
    cosines = np.where(np.arange(len(heads)) == code, -1, profiles @ profiles[code])
    assert level["nextIsCosine"][code] and ids[level["next"][code]] == heads[cosines.argmax()]
    assert level["nextScore"][code] == pytest.approx(cosines.max(), abs=1e-4)
