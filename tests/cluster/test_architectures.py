from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldlex.cluster.families import cluster_structures
from foldlex.domains.reading import read_structures
from foldlex.index.build import build_index
from structures.samples import chimeras

PARTS = {
    "ab": ["1hel_A", "1ubi_A"],
    "ab2": ["1dpx_A", "1ubi_A"],
    "ba": ["1ubi_A", "1hel_A"],
    "b_d1": ["1ubi_A"],
    "many": ["1ubi_A"] * 9 + ["1hel_A", "1ubi_A"],
}


@pytest.fixture(scope="module")
def chains(example_structures):
    return chimeras(example_structures, PARTS)


def test_each_chain_has_its_domains_clusters_in_order(chains, tmp_path):
    domains = read_structures(chains, domains="auto")
    found = cluster_structures(build_index(domains, tmp_path / "index", threads=1), threads=1)
    assert len(found.architectures) == 3 * len(PARTS)
    families = found.architectures.query("level == 'family'").set_index("structure")
    assert families.architecture.to_dict() == {
        "ab": "c2 + c1",
        "ab2": "c2 + c1",
        "ba": "c1 + c2",
        "b_d1": "c1",
        "many": "c1 + " * 9 + "c2 + c1",
    }
    assert families["size"].tolist() == [2, 2, 1, 1, 1]
    assert families.domains["many"].endswith("many_d9 + many_d10 + many_d11")


def test_the_users_own_domains_have_architectures_too(chains, tmp_path):
    ranges = "domain,structure,range\nz,ab,1-129\ny,ab,130-205\n"
    (tmp_path / "ranges.csv").write_text(ranges)
    domains = read_structures(
        chains[chains.id.isin(["ab", "b_d1"])], domains=tmp_path / "ranges.csv"
    )
    found = cluster_structures(domains, min_tm=0.9, threads=1).architectures.set_index("structure")
    assert found.domains.to_dict() == {"ab": "z + y", "b_d1": "b_d1"}
    assert found.architecture.to_dict() == {"ab": "c2 + c1", "b_d1": "c1"}


def test_the_commands_work_by_domain(chains, foldlex):
    chains.to_parquet("chains.parquet")
    foldlex("domains", "chains.parquet", "-o", "domains.tsv")
    ids = np.sort(pd.read_csv("domains.tsv", sep="\t").domain)
    for command in ("cluster", "layout", "map"):
        foldlex(command, "chains.parquet", "--domains", "auto", "-o", f"{command}.tsv")
        assert np.array_equal(np.unique(pd.read_csv(f"{command}.tsv", sep="\t").id), ids)
    assert set(pd.read_csv("cluster.architectures.tsv", sep="\t").structure) == set(PARTS)
    foldlex("cluster", "chains.parquet", "-o", "cluster.tsv")
    assert not Path("cluster.architectures.tsv").exists()
