import subprocess
import sys

import pandas as pd


def snakemake(repository, folder, *settings):
    command = [sys.executable, "-m", "snakemake", "-s", repository / "Snakefile", "-d", folder]
    return subprocess.run([*command, "-c1", "--config", *settings], capture_output=True, text=True)


def test_two_sets_and_annotated_proteins_each_give_an_alphabet(repository, tmp_path):
    example = repository / "resources/sequences"
    positives = tmp_path / "my {signal} peptides.fasta"
    shared = (example / "signal_negatives.fasta").read_text().splitlines()[:2]
    positives.write_text((example / "signal_positives.fasta").read_text() + "\n".join(shared))
    done = snakemake(
        repository,
        tmp_path,
        f"positives={positives}",
        f"negatives={example / 'signal_negatives.fasta'}",
        f"annotated={example / 'membrane.3line'}",
        "segments={features: transmembrane}",
        "alphabet={symbols: 4}",
    )
    assert done.returncode == 0, done.stderr
    results = tmp_path / "results"
    sizes = {
        path.parent.name: pd.read_parquet(path)["symbol"].nunique()
        for path in results.glob("*/indexing.parquet")
    }
    assert sizes == {"alphabet": 4, "alphabet_transmembrane": 4}
    assert pd.read_parquet(results / "skipped.parquet")["id"].tolist() == [shared[0][1:]] * 2


def test_positives_alone_are_refused(repository, tmp_path):
    positives = repository / "resources/sequences/signal_positives.fasta"
    assert "needs both" in snakemake(repository, tmp_path, f"positives={positives}").stderr
