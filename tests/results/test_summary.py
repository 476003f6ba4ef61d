"""The summary of made-up tables, against pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.io.tsv import FORMULA_START
from foldlex.results.summary import joins
from foldlex.results.summary.writing import write_summary
from foldlex.structures.schema import SKIPPED

TEXT, NUMBER = pa.string(), pa.float64()
HITS = {"query": TEXT, "target": TEXT, "evalue": NUMBER, "score": NUMBER, "identity": NUMBER}
CHAINS = {
    **dict.fromkeys(("id", "structure", "file", "accession", "cut_from"), TEXT),
    **{"length": pa.int32(), "masked_share": NUMBER, "plddt": pa.list_(pa.float32())},
}
DOMAINS = dict.fromkeys(("domain", "structure", "range"), TEXT)
CLASSES = {
    **dict.fromkeys(("query", "range", "label", "level", "name", "novelty", "target"), TEXT),
    **dict.fromkeys(("confidence", "tm", "ttm"), NUMBER),
}


def table(rows, types):
    return pa.Table.from_pylist(rows, pa.schema(types))


def chains(*ids, **cells):
    rows = [{"id": id_, "structure": id_.partition("_")[0], **cells} for id_ in ids]
    return table([{"file": row["structure"], "length": 2, **row} for row in rows], CHAINS)


def summarise(folder, labels=None, **tables):
    tables.setdefault("domains", table([], DOMAINS))
    for name, rows in tables.items():
        pq.write_table(rows, folder / name, row_group_size=3)
    inputs = {name.replace("topology", "topology.summary"): [folder / name] for name in tables}
    if "structures" not in tables:
        del inputs["domains"]
    write_summary(inputs, labels, folder / "summary.tsv", folder / "findings.txt")
    summary = pd.read_csv(folder / "summary.tsv", sep="\t", dtype=str, keep_default_na=False)
    return summary.set_index("id"), (folder / "findings.txt").read_text().splitlines()


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_the_best_hit_is_the_first_in_another_structure_however_the_rows_are_cut(
    tmp_path_factory, seed
):
    rng, ids = np.random.default_rng(seed), [f"{a}_{b}" for a in "abcd" for b in "AB"]
    hits = [
        {"query": query, "target": target, "evalue": rank / 4, "score": 0.5}
        for query in rng.permutation(ids)
        for rank, target in enumerate(rng.permutation(ids)[: rng.integers(4)])
    ]
    wanted = dict.fromkeys(ids, "")
    for hit in reversed(hits):
        if hit["query"][0] != hit["target"][0]:
            wanted[hit["query"]] = hit["target"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joins, "BATCH_ROWS", 3)
        patch.setattr(joins, "_BATCH_HITS", 4)
        folder = tmp_path_factory.mktemp("run")
        summary, lines = summarise(folder, structures=chains(*ids), hits=table(hits, HITS))
    assert summary.best_hit.to_dict() == wanted
    assert summary.notes.eq("no hit in another structure").equals(summary.best_hit.eq(""))
    assert lines[0] == "4 files gave 8 chains."


def test_each_domain_has_its_place_in_a_cell_and_text_stays_text(tmp_path):
    known = {"label": "a.1", "level": "fold", "name": "=Globin\tlike", "confidence": 0.912}
    classes = [
        {"query": "@x", "range": "-3..40", **known, "novelty": "known"},
        {"query": "y", "label": "disordered", "novelty": "disordered"},
        {"query": "@x", "range": "41..90,99..120", "label": "no match", "novelty": "new"},
    ]
    structures = chains("@x", "y", plddt=[90, 81], masked_share=0.75)
    summary, lines = summarise(
        tmp_path, structures=structures, classification=table(classes, CLASSES)
    )
    x = summary.loc["'@x"]
    assert (x.plddt, x.novelty, x.domains) == ("85.5", "partly new", "2")
    assert (x.ranges, x.confidences) == ("'-3..40 | 41..90,99..120", "0.91 | NA")
    assert (x.names, x.domain_novelty) == ("'=Globin\tlike | NA", "known | new")
    assert x.notes == "75% of its residues are masked for low pLDDT"
    assert summary.loc["y", ["novelty", "domains", "ranges"]].tolist() == ["disordered", "0", ""]
    assert not summary.reset_index().stack().str.match(f"(?!'){FORMULA_START}").any()
    assert "2 domains. Chains: 1 with several, 1 with none." in lines
    assert "Chains against the reference: 1 partly new, 1 disordered." in lines


def test_domains_are_listed_in_their_order_also_of_a_chain_too_long_to_read_whole(tmp_path):
    parts = [f"a_d{number}" for number in range(1, 12)]
    found = table([{"domain": id_, "structure": "a", "range": id_[3:]} for id_ in parts], DOMAINS)
    members = pa.concat_tables([chains(*sorted(parts), cut_from="a"), chains("t_1", cut_from="t")])
    summary, _ = summarise(tmp_path, chains=chains("a"), structures=members, domains=found)
    assert summary.cut_into.to_dict() == {"a": " | ".join(parts), "t": "t_1"}


def test_a_cut_domain_keeps_one_place_and_what_was_skipped_is_not_counted(tmp_path):
    classes = [
        {"query": "a_d1", "range": "1..40", "label": "a.1", "level": "fold", "novelty": "known"},
        {"query": "a_d1", "range": "41..90", "label": "no match", "novelty": "new"},
        {"query": "a_d2", "range": "91..150", "label": "no match", "novelty": "new"},
        {"query": "b", "label": "disordered", "novelty": "disordered"},
    ]
    members = pa.concat_tables([chains("a_d1", "a_d2", cut_from="a"), chains("b", cut_from="b")])
    summary, lines = summarise(
        tmp_path,
        chains=chains("a", "b"),
        structures=members,
        classification=table(classes, CLASSES),
        unencoded=table([{"id": "b", "cause": "disordered", "detail": ""}], SKIPPED.schema),
    )
    a = summary.loc["a"]
    assert (a.domains, a.cut_into, a.ranges) == ("2", "a_d1 | a_d2", "1..40 + 41..90 | 91..150")
    assert (a.domain_novelty, summary.novelty["b"]) == ("known + new | new", "disordered")
    assert lines[1:4] == [
        "2 domains. Chains: 1 with several.",
        "Chains against the reference: 1 partly new.",
        "Domains against the reference: 1 partly new, 1 new.",
    ]


def test_a_given_label_is_in_the_place_of_its_domain(tmp_path):
    (labels := tmp_path / "labels.tsv").write_text("id\tlabel\na_d2\tkinase\n")
    members = pa.concat_tables([chains("a_d1", "a_d2", cut_from="a"), chains("b", cut_from="b")])
    summary, _ = summarise(tmp_path, labels, chains=chains("a", "b"), structures=members)
    assert summary.given_label.to_dict() == {"a": "NA | kinase", "b": ""}


def test_a_lone_level_stands_for_the_families_and_an_uncompared_chain_is_in_none(tmp_path):
    pair = {"level": "three-way", "cluster": 1, "size": 2, "representative": "a", "score": 0.9}
    alone = {**pair, "id": "c", "cluster": 2, "size": 1, "representative": "c", "score": None}
    clusters = pa.Table.from_pylist([{"id": "b", **pair}, {"id": "a", **pair}, alone])
    summary, lines = summarise(tmp_path, structures=chains(*"abc"), clusters=clusters)
    assert summary.family_cluster.tolist() == ["1", "1", ""] and not summary.fold_cluster.any()
    assert lines[-1] == "Clusters of chains: 1 family. The largest family has 2 members."


def test_what_the_reference_lacks_is_counted_apart(tmp_path):
    tiny, bad = ({"id": id_, "cause": id_, "detail": ""} for id_ in ("too short", "damaged"))
    both = table([tiny, bad], SKIPPED.schema)
    tables = {"skipped": both, "unencoded": both[:1], "reference_hits.skipped": both}
    _, lines = summarise(tmp_path, structures=chains("too short"), **tables)
    assert lines[1] == "Skipped: 1 too short; 1 damaged in the reference. See skipped.parquet."


def test_topology_is_matched_by_accession_and_sequences_alone_get_rows(tmp_path):
    cells = {"length": 9, "signal_type": "sec", "signal_end": 3, "barrel": False}
    proteins = pa.Table.from_pylist(
        [{"id": "sp|P12345|X", "class": "SP+TM", "helices": 2, **cells}]
    )
    structures = pa.concat_tables([chains("model", accession="P12345"), chains("other")])
    summary, _ = summarise(tmp_path, structures=structures, topology=proteins)
    assert summary.membrane_helices.to_dict() == {"model": "2", "other": ""}
    assert summary.notes["other"].startswith("no topology")
    summary, lines = summarise(tmp_path, topology=proteins)
    assert summary.topology.to_dict() == {"sp|P12345|X": "signal peptide and membrane helices"}
    assert summary.shape == (1, 5)
    assert lines == ["1 sequence: 1 with membrane helices, 1 with a signal peptide, 0 barrels."]
