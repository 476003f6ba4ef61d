import re
import zipfile

import pandas as pd

from foldlex import lay_out_structures


def rules_in(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def test_a_failed_report_or_figure_costs_no_table(run):
    assert "'1abi_H' has other values" in run.failed
    left = {path.name for path in run.left}
    assert "layout.parquet" in left and not {"report.html", "map.png"} & left
    assert rules_in(run.mended) == {"report", "figures", "provenance", "all"}


def test_the_figures_are_in_snakemakes_report(run, tmp_path):
    run.snakemake("--report", tmp_path / "report.zip")
    names = {
        name.rpartition("/")[2] for name in zipfile.ZipFile(tmp_path / "report.zip").namelist()
    }
    figures = (
        "layout",
        "map",
        "patterns",
        "families",
        "topology.summary",
        "accuracy",
        "dendrogram",
    )
    assert {f"{name}.{suffix}" for name in figures for suffix in ("png", "svg")} <= names


def test_the_layout_is_the_functions(run):
    layout = pd.read_parquet(run.results / "layout.parquet")
    assert layout.equals(lay_out_structures(run.results / "index", threads=1))
