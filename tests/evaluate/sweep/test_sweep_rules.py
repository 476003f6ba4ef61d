import subprocess
import sys

import pandas as pd


def test_the_sweep_runs_only_when_named(repository, tmp_path, example_structures, example_folder):
    def snakemake(*words):
        start = [sys.executable, "-m", "snakemake", "-s", repository / "Snakefile", "-d", tmp_path]
        settings = [
            "structures=some.parquet",
            f"labels={example_folder / 'labels.tsv'}",
            "codebook={patterns: 10, windows: 500}",
            "sweep={patterns: 5, window: [], proteins: [], method: [pam], seeds: 2}",
        ]
        command = [*start, *words, "-c1", "--config", *settings]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    example_structures.take(range(20)).write(tmp_path / "some.parquet")
    assert "rule sweep" not in snakemake("-n")
    snakemake("sweep")
    runs = pd.read_parquet(tmp_path / "results/sweep.parquet").query("group == 'all'")
    assert runs[["patterns", "method", "seed"]].to_numpy().tolist() == [
        [*point, seed] for seed in (0, 1) for point in ((10, "clara"), (5, "clara"), (10, "pam"))
    ]
    search = pd.read_parquet(tmp_path / "results/breakdown.parquet")
    assert search.structures[0] == runs.structures.iloc[0]
    assert search.top1[0] > 0.8
