"""One small run with awkward names, whose report and figures fail at first; and its page."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from report.browsing import PROGRAMS, WINDOW, launched, opened
from report.samples import FORMULA, MARKUP, METADATA
from workflow.calls import QUICK, call

NAMES = {"1hel_A": MARKUP, "1dpx_A": FORMULA, "1bru_P": "AF-P00772-F1-model_v4"}
OTHERS = ["1a0j_A", "1abi_H", "1ae5_A", "1cih_A", "1lfm_A", "1ubi_A", "2hhb_A"]


def structures_table(example_structures):
    frame = example_structures.to_frame().set_index("id").loc[[*NAMES, *OTHERS]]
    rows = frame.rename(NAMES).reset_index()[["id", "sequence", "ca"]].to_dict("records")
    predicted, source = rows[2], rows[3]
    predicted |= {"accession": "P00772", "plddt": np.full(len(predicted["sequence"]), 88.0)}
    predicted["plddt"][:20] = 30
    short = {"id": "short", "sequence": source["sequence"][:6], "ca": source["ca"][:18]}
    floppy = source | {"id": "floppy", "plddt": np.full(len(source["sequence"]), 30.0)}
    return pd.DataFrame([*rows, short, floppy])


@pytest.fixture(scope="session")
def run(tmp_path_factory, repository, example_folder, example_structures):
    folder = tmp_path_factory.mktemp("report") / "private place"
    (folder / "data").mkdir(parents=True)
    structures_table(example_structures).to_parquet(folder / "data" / "chains.parquet")
    (folder / "data" / "empty.pdb").touch()
    (folder / "reference").mkdir()
    for id_ in ("2hhb_B", "1azz_B", "1m60_A"):
        shutil.copy(example_folder / "files" / f"{id_}.pdb.gz", folder / "reference")
    sequences = example_folder.parent / "sequences"
    (folder / "proteins.fasta").write_text(
        f">sp|P00772|CELA1 Elastase <b> OS=Sus scrofa GN=CELA1\n"
        f"MKKDE{'LIVAF' * 5}KRKRDDESG\n>{FORMULA}\nMKDEEKRDDSEKQQNDKE\n"
    )
    settings = [
        *(
            QUICK,
            "structures=[data, data/chains.parquet]",
            "reference=reference",
            "sequences=proteins.fasta",
        ),
        *(f"labels={example_folder / 'labels.tsv'}", "metadata=metadata.csv"),
        *(f"{side}={sequences / f'signal_{side}.fasta'}" for side in ("positives", "negatives")),
    ]

    def snakemake(*words, **options):
        start = ("snakemake", "-s", repository / "Snakefile", "--cores", 2, "--keep-going")
        return call(folder, *start, *words, "--config", *settings, **options)

    results = folder / "results"
    (folder / "metadata.csv").write_text("No;Code\n1;1abi_H\n2;1abi_H\n")
    failed = snakemake(status=1, MPLBACKEND="no such backend")
    left = {path.relative_to(results) for path in results.rglob("*")}
    (folder / "metadata.csv").write_text(METADATA, "utf-8-sig", newline="\r\n")
    mended = snakemake()
    return SimpleNamespace(
        results=results, snakemake=snakemake, failed=failed, left=left, mended=mended
    )


@pytest.fixture
def results(run, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(run.results, tmp_path / "results")


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    with launched(request.param) as browser:
        yield browser


@pytest.fixture(scope="module")
def shared_page(browser, run):
    with opened(browser, run.results / "report.html") as page:
        yield page


@pytest.fixture
def page(shared_page):
    """The run's page, which a module's tests share: each undoes what would disturb another."""
    shared_page.faults.clear()
    yield shared_page
    shared_page.set_viewport_size(WINDOW)
    assert not shared_page.faults
