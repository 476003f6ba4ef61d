"""``foldlex domains``, and measuring its table."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldlex.cli import cli
from foldlex.core.errors import InputError
from foldlex.domains.finding import find_domains
from foldlex.domains.reading import read_structures
from foldlex.evaluate.domains import chain_overlap, evaluate_domains, read_known_domains


def run(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def chains(example_structures):
    """An inserted domain under awkward numbers, a masked linker, and chains with no domain."""
    examples = example_structures.to_frame().set_index("id").ca
    host, guest = (examples[id_].reshape(-1, 3) for id_ in ("1hel_A", "1ubi_A"))
    host, guest = host - host.mean(axis=0), guest - guest.mean(axis=0) + [32, 0, 0]
    line = np.outer(np.arange(60), [0, 3.8, 0])
    rows = [
        {
            "id": "inserted",
            "ca": np.concatenate([host[:70], guest, host[70:]]),
            "residue_numbers": np.r_[-5:65, 64:199],
            "insertion_codes": " " * 70 + "A" + " " * 134,
            "domain": np.repeat([1, 2, 1], [70, 76, 59]),
        },
        {
            "id": "linked",
            "ca": np.concatenate([host, line + 40, guest + 30]),
            "plddt": np.repeat([90.0, 30.0, 80.0], [129, 60, 76]),
            "domain": np.repeat([1, 0, 2], [129, 60, 76]),
        },
        {"id": "peptide", "ca": guest[:12], "domain": np.zeros(12, int)},
        {"id": "poor", "ca": guest, "plddt": np.full(76, 30.0), "domain": np.ones(76, int)},
        {"id": "straight", "ca": line, "domain": np.zeros(60, int)},
    ]
    blank = {"residue_numbers": None, "insertion_codes": None, "plddt": None}
    return pd.DataFrame(
        [blank | row | {"sequence": "X" * len(row["ca"]), "ca": row["ca"].ravel()} for row in rows]
    )


@pytest.fixture
def chains_file(chains, tmp_path):
    chains.to_parquet(tmp_path / "chains.parquet")
    return tmp_path / "chains.parquet"


def test_the_table_has_the_files_numbers_and_each_domains_plddt(chains):
    table = find_domains(chains, threads=1).to_frame()
    assert list(table) == ["domain", "structure", "range", "length", "confidence", "plddt"]
    assert table.domain.tolist() == ["inserted_d1", "inserted_d2", "linked_d1", "linked_d2"]
    assert table.range.tolist() == ["-5..64,140..198", "64A..139", "1..129", "190..265"]
    assert table.plddt.fillna(0).tolist() == [0, 0, 90, 80]
    assert table.confidence.between(0.5, 1).all()


def test_chains_without_a_domain_are_listed_with_a_cause(chains_file, tmp_path):
    run("domains", chains_file, "-o", tmp_path / "domains.csv")
    skipped = pd.read_csv(tmp_path / "domains.skipped.csv").set_index("id").cause
    assert dict(skipped) == {"peptide": "too short", "poor": "disordered", "straight": "disordered"}


def test_an_input_with_no_domain_gives_an_empty_table(chains, tmp_path):
    find_domains(chains[2:], threads=1).write(tmp_path / "domains.parquet")
    assert pd.read_parquet(tmp_path / "domains.parquet").shape == (0, 6)


@pytest.mark.parametrize("suffix", [".tsv", ".csv", ".parquet"])
def test_the_table_cuts_chains_as_auto_does(chains_file, tmp_path, suffix):
    run("domains", chains_file, "-o", tmp_path / f"domains{suffix}")
    by_table = read_structures(chains_file, domains=tmp_path / f"domains{suffix}")
    assert by_table.lengths.tolist() == [129, 76, 129, 76, 12, 76, 60]
    assert by_table.table == read_structures(chains_file, domains="auto").table


def test_a_users_file_beside_the_output_is_kept(chains, tmp_path):
    (tmp_path / "domains.skipped.tsv").write_text("my notes\n")
    with pytest.raises(InputError):
        find_domains(chains, threads=1).write(tmp_path / "domains.tsv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my notes\n"]


def test_overlap_pairs_each_true_domain_with_one_found():
    true = np.repeat([1, 2, 0], [30, 10, 10])
    assert chain_overlap(true, np.repeat([7, 3, 0], [30, 10, 10])) == 1
    assert chain_overlap(true, np.ones(50, int)) == pytest.approx(30 / 40 * 30 / 50)
    assert chain_overlap(true, np.zeros(50, int)) == 0


def test_any_table_of_domains_can_be_evaluated(chains_file, tmp_path):
    found = tmp_path / "found.tsv"
    found.write_text("structure\trange\ninserted\t-5-198\nlinked\t1-129\nlinked\t190-265\n")
    result = evaluate_domains(found, chains_file)
    assert result.ids == ["inserted", "linked", "poor"]
    assert result.overlap == pytest.approx([(129 / 205) ** 2, 1, 0])

    run(
        "evaluate", found, "--labels", chains_file, "--where", "id=linked", "-o", tmp_path / "m.csv"
    )
    measures = pd.read_csv(tmp_path / "m.csv").dropna()
    assert measures.values.tolist() == [
        ["overlap", "multi-domain", 1, 1],
        ["right count", "multi-domain", 1, 1],
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="domain"), "needs a column 'domain'"),
        (lambda frame: frame.assign(domain="kinase"), "needs a column 'domain'"),
        (lambda frame: frame.assign(domain=[d[1:] for d in frame.domain]), "204 domain numbers"),
        (lambda frame: frame.assign(id="same"), "an id of its own"),
        (lambda frame: frame.assign(sequence="AC"), "the chain inserted"),
    ],
)
def test_a_faulty_table_of_known_domains_is_explained(chains, tmp_path, change, message):
    change(chains).to_parquet(tmp_path / "known.parquet")
    with pytest.raises(InputError, match=message):
        read_known_domains(tmp_path / "known.parquet")
