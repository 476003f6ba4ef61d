"""Time every command and the main API calls, on one structure, the example and a large folder.

    python benchmarks/interfaces.py [LARGE_FOLDER --labels LARGE_LABELS]

Each figure is the seconds of a whole process; "again" is a second call within one. "cold" is the
first run after installing, on the smallest input, with no compiled kernel. Left out are the two
training commands, which take minutes, the two that need the network, and three steps of `run`.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import click
from timing import FOLDLEX, Cost, timed

from foldlex.cli import cli, options
from foldlex.structures.listing import list_input_files
from foldlex.structures.manifests import manifest_text

RESOURCES = Path(__file__).parents[1] / "resources"
ONE = RESOURCES / "structures/files/1a8o_A.cif.gz"
SIZES = ("one", "example", "large")
LEFT_OUT = {
    *("train", "train-topology", "uniprot", "fetch-reference"),
    *("list-files", "summarise", "finish-run"),
}
CALL_TWICE = """
import pathlib, sys
import foldlex
sys.path.append({benchmarks!r})
from timing import timed_call
costs = [timed_call(lambda: foldlex.{call})[1] for _ in range(2)]
pathlib.Path({record!r}).write_text("%f %f" % costs[1][:2])
"""


class Step(NamedTuple):
    """Braces name an input, or what another step `makes`."""

    words: str
    makes: str = "out.parquet"
    sizes: tuple[str, ...] = SIZES


SEVERAL, EXAMPLE = SIZES[1:], SIZES[1:2]
COMMANDS = {
    "--help": Step("", "", SIZES[:1]),
    "download": Step("1a8o --pdb-url {mirror}", "downloads", SIZES[:1]),
    "read": Step("{files}", "table.parquet"),
    "read-part": Step("{manifest}", "part.npz"),
    "read-join": Step("{manifest} {part}", "joined.parquet"),
    "gather-skipped": Step("{skipped}"),
    "distances": Step("{table}", "distances.parquet"),
    "sample": Step("{distances}", "windows.parquet"),
    "medoids": Step("{windows}", "medoids.parquet"),
    "count": Step("{table} --medoids {medoids}", "counts.parquet"),
    "normalise": Step("{counts} --medoids {medoids}"),
    "codebook": Step("{files}"),
    "profile": Step("{files}", "profiles.parquet"),
    "similarity": Step("{files}"),
    "map": Step("{files}", "map.parquet"),
    "plot": Step("{map}", "picture.png"),
    "encode": Step("{table}", "encodings"),
    "domains": Step("{files}"),
    "index": Step("{files}", "index"),
    "score": Step("{copy_of_index}", ""),
    "search": Step("{files}", "hits.parquet"),
    "search --mode=profile": Step("{files}"),
    "search (one query)": Step("{one} {index}"),
    "compare": Step("{one} {one}", "", SIZES[:1]),
    "search --complexes": Step("{files}"),
    "matrix": Step("{files}", sizes=EXAMPLE),
    "align": Step("{results} --cluster 1", "family", SEVERAL),
    "classify": Step("{one} {index} --labels {labels}", sizes=SEVERAL),
    "cluster": Step("{files}", "clusters.parquet"),
    "cluster --domains=auto": Step("{files}"),
    "assign": Step("{one} {index} --clusters {clusters}", sizes=SEVERAL),
    "cluster-table": Step("{hits}", "families.parquet", SEVERAL),
    "merge-families": Step("{families} {hits}", sizes=SEVERAL),
    "cluster-profiles": Step("{profiles}", sizes=SEVERAL),
    "layout": Step("{index}"),
    "evaluate": Step("{hits} --labels {labels}", "", SEVERAL),
    "evaluate-clusters": Step("{clusters} --labels {labels}", "", SEVERAL),
    "breakdown": Step("{hits} {table} --labels {labels}", sizes=SEVERAL),
    "sweep": Step("{table} --labels {labels} --vary patterns=50 --seeds 1", sizes=SEVERAL),
    "topology": Step("{proteins}"),
    "plot-topology": Step("{proteins}", "topology.png", SIZES[:1]),
    "evaluate-topology": Step("{annotated}", sizes=EXAMPLE),
    "segments": Step("{annotated} --feature transmembrane", "segments", EXAMPLE),
    "alphabet": Step("{positives} {negatives}", "alphabet", EXAMPLE),
    "alphabet-apply": Step("{alphabet} {positives}", sizes=EXAMPLE),
    "run": Step("{files}", "results"),
    "report": Step("{results}", "report.html"),
    "figures": Step("{results}", "figures"),
}
CALLS = {
    "read_structures": Step("{files!r}"),
    "profile_structures": Step("{files!r}"),
    "similar_structures": Step("foldlex.read_profiles({profiles!r})"),
    "map_structures": Step("foldlex.profile_structures({files!r})"),
    "search_structures": Step("{files!r}"),
    "find_domains": Step("{files!r}"),
    "comparison_matrix": Step("{files!r}", sizes=EXAMPLE),
    "align_structures": Step("{results!r}, cluster=1", sizes=SEVERAL),
    "open_index": Step("{index!r}"),
    "compare_structures": Step("{one!r}, {one!r}", sizes=SIZES[:1]),
    "classify_structures": Step("{one!r}, {index!r}, {labels!r}", sizes=SEVERAL),
    "cluster_structures": Step("{files!r}"),
    "evaluate_hits": Step("{hits!r}, {labels!r}", sizes=SEVERAL),
    "predict_topology": Step("{proteins!r}"),
    "learn_alphabet": Step("{positives!r}, {negatives!r}", sizes=EXAMPLE),
}


class Bench(dict[str, str]):
    """The inputs of one size by name; another step's output is made when it is first needed."""

    def __init__(self, folder: Path, files: Path, labels: Path | None, proteins: Path) -> None:
        self.folder = folder
        (folder / "mirror").mkdir(parents=True)
        shutil.copy(ONE, folder / "mirror/1a8o.cif.gz")
        (folder / "manifest").write_text(manifest_text(list_input_files(files)))
        paths = {
            "one": ONE,
            "files": files,
            "labels": labels,
            "proteins": proteins,
            "mirror": folder / "mirror",
            "manifest": folder / "manifest",
            "annotated": RESOURCES / "sequences/membrane.3line",
            "positives": RESOURCES / "sequences/signal_positives.fasta",
            "negatives": RESOURCES / "sequences/signal_negatives.fasta",
        }
        super().__init__({name: str(path) for name, path in paths.items() if path})

    def __missing__(self, name: str) -> str:
        if name == "skipped":
            return str(Path(self["table"]).with_suffix(".skipped.parquet"))
        if name == "copy_of_index":  # Stored scores would make the next run quicker.
            return str(shutil.copytree(self["index"], Path(tempfile.mkdtemp(dir=self.folder), "i")))
        self.command(next(key for key, step in COMMANDS.items() if Path(step.makes).stem == name))
        return self[name]

    def command(self, name: str, **environment: str) -> list[Cost]:
        step = COMMANDS[name]
        words = [word.format_map(self) for word in f"{name.partition('(')[0]} {step.words}".split()]
        output = Path(tempfile.mkdtemp(dir=self.folder), step.makes)
        cost = timed(*FOLDLEX, *words, *(["-o", output] if step.makes else []), **environment)
        self[Path(step.makes).stem] = str(output)
        return [cost]

    def call(self, name: str, **environment: str) -> list[Cost]:
        """The cost of a process up to the end of the first call, and that of the second."""
        call, record = f"{name}({CALLS[name].words.format_map(self)})", self.folder / "again"
        code = CALL_TWICE.format(
            benchmarks=str(Path(__file__).parent), call=call, record=str(record)
        )
        both = timed(sys.executable, "-c", code, **environment)
        wall, cpu = map(float, record.read_text().split())
        return [
            Cost(both.wall - wall, both.cpu - cpu, both.megabytes),
            Cost(wall, cpu, both.megabytes),
        ]


def measure(name: str, benches: dict[str, Bench], cold: bool) -> dict[str, list[Cost]]:
    run, step = (Bench.command, COMMANDS[name]) if name in COMMANDS else (Bench.call, CALLS[name])
    unlabelled = [
        size for size in benches if "{labels" in step.words and "labels" not in benches[size]
    ]
    sizes = [size for size in step.sizes if size in benches and size not in unlabelled]
    run(benches[sizes[0]], name)  # Fills the usual cache of kernels.
    costs = {size: run(benches[size], name) for size in sizes}
    if cold:
        with tempfile.TemporaryDirectory() as cache:
            costs["cold"] = run(benches[sizes[0]], name, NUMBA_CACHE_DIR=cache)[:1]
    return costs


@click.command(help=__doc__)
@click.argument("large", type=options.EXISTING, required=False)
@click.option("--labels", type=options.EXISTING_FILE, help="Labels of the large folder.")
@click.option("--only", default="", help="Regular expression for the commands and calls to time.")
@click.option("--cold/--no-cold", default=True, help="Also time each with no compiled kernel.")
@click.option("--clock", type=click.Choice(["wall", "cpu"]), default="wall")
def main(large: Path | None, labels: Path | None, only: str, cold: bool, clock: str) -> None:
    if unknown := set(cli.commands) - set(COMMANDS) - LEFT_OUT:
        click.echo(
            f"Not timed, since this script lacks them: {', '.join(sorted(unknown))}", err=True
        )
    proteins, example = RESOURCES / "sequences/proteins.fasta", RESOURCES / "structures"
    failures = []
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "one.fasta").write_text(">" + proteins.read_text().split(">")[1])
        inputs = {
            "one": (ONE, None, work / "one.fasta"),
            "example": (example / "files", example / "labels.tsv", proteins),
            **({"large": (large, labels, large)} if large else {}),
        }
        benches = {size: Bench(work / size, *given) for size, given in inputs.items()}
        columns = ["cold"] * cold + list(benches)
        print("| |", " | ".join(columns), "| most MB |\n|---|" + "--:|" * (len(columns) + 1))
        for name in filter(re.compile(only).search, [*COMMANDS, *CALLS]):
            try:
                costs = measure(name, benches, cold)
            except SystemExit as failure:
                failures.append(str(failure))
                continue
            titles = [f"`{name}`"] if name in COMMANDS else [f"`{name}()`", "again"]
            for row, title in enumerate(titles):
                found = {column: each[row] for column, each in costs.items() if row < len(each)}
                cells = [f"{getattr(found[c], clock):.2f}" if c in found else "" for c in columns]
                most = max(cost.megabytes for cost in found.values())
                print(f"| {title} |", " | ".join(cells), f"| {most:.0f} |", flush=True)
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
