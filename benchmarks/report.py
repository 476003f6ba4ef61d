"""What the report costs to write, and how soon Chromium can use it.

    python benchmarks/report.py RESULTS [--copies 16 --into FOLDER] [--page PAGE]

With --copies, every structure of RESULTS is first replicated into FOLDER, with its rows in each
table; a copy hits every copy of its targets. With --page, only that is opened.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from playwright.sync_api import sync_playwright

from foldlex.report.hits import HIT_COLUMNS


def renamed(table, copy, *names):
    for name in set(names) & set(table.column_names):
        ids = pc.binary_join_element_wise(table[name], str(copy), "_")
        table = table.set_column(table.column_names.index(name), name, ids)
    return table


def replicate(results, folder, copies):
    folder.mkdir(exist_ok=True)
    for name in ("codebook", "clusters.summary"):
        shutil.copy(results / f"{name}.parquet", folder)
    for name in ("structures", "profiles", "map", "clusters"):
        table = renamed(pq.read_table(results / f"{name}.parquet"), 0, "representative")
        with pq.ParquetWriter(folder / f"{name}.parquet", table.schema) as writer:
            for copy in range(copies):
                writer.write_table(renamed(table, copy, "id"), 4096)
    hits = pq.read_table(results / "hits.parquet", columns=["query", "target", *HIT_COLUMNS])
    many = pa.concat_tables(renamed(hits, copy, "target") for copy in range(copies))
    many = many.take(np.arange(len(many)).reshape(-1, len(hits)).T.ravel())
    with pq.ParquetWriter(
        folder / "hits.parquet", hits.schema, use_dictionary=["query", "target"]
    ) as writer:
        for copy in range(copies):
            writer.write_table(renamed(many, copy, "query"), 250_000)
    print(f"{len(many) * copies:,} hits")
    cost("index", folder / "structures.parquet", "-o", folder / "index")


def cost(*words):
    job = subprocess.Popen([sys.executable, "-m", "foldlex", *map(str, words)])
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"foldlex {words[0]} failed")
    print(
        f"{words[0]}: {usage.ru_utime + usage.ru_stime:.1f} core-s, {usage.ru_maxrss / 1e6:.2f} GB"
    )


def open_page(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        page.wait_for_timeout(3000)  # For the browser itself to start.
        page.set_default_timeout(120_000)
        page.goto(path.resolve().as_uri())
        page.wait_for_selector("body[data-stage=complete]")
        marks = page.evaluate(
            "performance.getEntriesByType('mark').map((m) => [m.name, m.startTime])"
        )
        times = ", ".join(f"{name} after {time / 1000:.1f} s" for name, time in marks)
        print(f"{path.stat().st_size / 1e6:.1f} MB; {times}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?")
    parser.add_argument("--copies", type=int)
    parser.add_argument("--into", type=Path)
    parser.add_argument("--page", type=Path)
    given = parser.parse_args()
    if given.page:
        return open_page(given.page)
    with tempfile.TemporaryDirectory() as scratch:
        results, out = given.results, Path(scratch)
        if given.copies:
            replicate(given.results, given.into, given.copies)
            results = out = given.into
        cost("layout", results / "index", "-o", out / "layout.parquet")
        cost("figures", results, "-o", out)
        cost("report", results, "-o", out / "report.html")
        return open_page(out / "report.html")


if __name__ == "__main__":
    main()
