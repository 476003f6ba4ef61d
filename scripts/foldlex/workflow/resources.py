"""How a run is cut into shards, and the threads, memory and time that each job asks for.

Sizes are counted in domains of 175 residues.
"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from foldlex.search.settings import LARGE_SET
from foldlex.structures.listing import InputFile, Kind
from foldlex.workflow.config import Config
from foldlex.workflow.inputs import UserFiles
from foldlex.workflow.settings import reference_set

TABLE_BYTES_PER_DOMAIN = 2_400
TEXT_BYTES_PER_DOMAIN = 100_000
COMPRESSED_BYTES_PER_DOMAIN = 25_000
FOLDCOMP_BYTES_PER_DOMAIN = 2_800
DOMAINS_PER_SHARD = 20_000
SECONDS_PER_SEARCH_SHARD = 1_000  # Each first spends a tenth of that on a million's cells.
MAX_SHARDS = 1024
MAX_SMALL_RUN = 2_000
MAX_THREADS = 16
MIN_SECONDS_PER_THREAD = 2  # Less work than this is not worth another core.
MEGABYTES_PER_THREAD = 150
MEMORY_MARGIN, TIME_MARGIN = 1.5, 5
MIN_MINUTES = 10  # A first job compiles its kernels, perhaps on a slow file system.
UNSEEN_DOMAINS = 40_000  # The guess for structures that are yet to be downloaded or made.
SET_DOMAINS = {"scope40": 15_000, "scope95": 35_000, "cath40": 35_000}


class Sizes(NamedTuple):
    """How large a run is, as guessed before anything is read."""

    structures: float
    shards: int  # Of the linear stages.
    search_shards: int  # Of all against all.
    reference: float = 0
    sequences: float = 0  # Megabytes of them, for their topology.
    annotated: float = 0  # Megabytes of those for the alphabets.
    windows: float = 0  # Megabytes of the codebook's sample.
    pam: float = 0  # Megabytes of the distances between the windows that PAM is given.
    read_parts: int = 0  # How many jobs read files before `read` joins them.
    is_certain: bool = True  # False if the structures are yet to be downloaded or made.

    @property
    def is_small(self) -> bool:
        """Whether most jobs would take longer to start than to do their work."""
        return self.structures <= MAX_SMALL_RUN


class Need(NamedTuple):
    """A job's core-seconds and megabytes, as guessed from the figures in docs/benchmarks.md."""

    seconds: float
    megabytes: float
    max_threads: int = 1

    @property
    def threads(self) -> int:
        """As many as have work to do."""
        return max(1, min(self.max_threads, math.ceil(self.seconds / MIN_SECONDS_PER_THREAD)))

    @property
    def is_small(self) -> bool:
        """Whether it would wait longer in a cluster's queue than it runs."""
        return self.seconds <= 20 and self.megabytes <= 2_000

    def mem_mb(self, threads: int, attempt: int) -> int:
        """The memory to ask for. Each further attempt gets twice as much."""
        needed = self.megabytes + MEGABYTES_PER_THREAD * threads
        return math.ceil(MEMORY_MARGIN * needed * 2 ** (attempt - 1))

    def runtime(self, threads: int, attempt: int) -> int:
        """The minutes to ask for. Each further attempt gets twice as many."""
        needed = self.seconds / math.sqrt(threads) / 60
        return math.ceil((MIN_MINUTES + TIME_MARGIN * needed) * 2 ** (attempt - 1))


def measure(config: Config, user_files: UserFiles) -> Sizes:
    """Guess the size of a run from the names and sizes of its input files."""

    def megabytes(*keys: str) -> float:
        return sum(file.size for file in user_files.files(*keys)) / 1e6

    structures = user_files.listing("structures")
    ids = sum(Path(file.path).read_bytes().count(b"\n") for file in user_files.files("ids"))
    domains = domains_in(structures.files) + 2 * ids
    shards, search_shards = [config["shards"]] * 2 if config["shards"] else shards_for(domains)
    # Tables are not read in parts, since reading one is as quick as reading a part.
    has_files = not structures.is_complete or any(f.kind != Kind.TABLE for f in structures.files)
    to_download = 100 if config["uniprot_query"] else 0
    windows = config["codebook.windows"]
    clara_sample = config["codebook.sample_size"] or 40 + 10 * config["codebook.patterns"]
    pam_windows = windows if config["codebook.method"] == "pam" else clara_sample
    name = reference_set(config)
    return Sizes(
        structures=domains,
        shards=shards,
        search_shards=search_shards,
        reference=SET_DOMAINS[name] if name else domains_in(user_files.files("reference")),
        sequences=megabytes("sequences"),
        annotated=megabytes("positives", "negatives", "annotated") + to_download,
        windows=4e-6 * windows * config["codebook.window"] ** 2,
        pam=4e-6 * pam_windows**2,
        read_parts=shards if shards > 1 and has_files else 0,
        is_certain=structures.is_complete and not config["ids"],
    )


def refined(sizes: Sizes, structures: Path) -> Sizes:
    """`sizes` with the true number of structures, once their table has been written."""
    if structures.exists():
        return sizes._replace(structures=structures.stat().st_size / TABLE_BYTES_PER_DOMAIN)
    if not sizes.is_certain:
        return sizes._replace(structures=max(sizes.structures, UNSEEN_DOMAINS))
    return sizes


def need_of(rule: str, sizes: Sizes) -> Need:
    """What one job of a rule needs. Each line is fitted by hand to benchmarks/{scale,memory}.py."""
    n, reference, many = sizes.structures, sizes.reference, MAX_THREADS
    shard = n / sizes.shards
    among, against = all_against_all_seconds(n), search_seconds(n, reference)
    held = min(0.01 * n, 1_000)  # Megabytes of residue vectors.
    searching = 1_000 + held + 0.002 * n
    needs = {
        "read_part": Need(1.5e-3 * shard, 500 + 0.02 * shard, many),
        "read": Need(1.5e-3 * shard + 1e-4 * n, 500 + 0.003 * n, many),
        "find_domains": Need(2e-3 * n, 500 + 0.003 * n, many),
        "distances": Need(2 + 2e-6 * n, 600 + 1e-4 * n),
        "sample": Need(1 + 0.05 * sizes.windows, 400 + 6 * sizes.windows),
        "medoids": Need(
            0.05 * (sizes.windows + sizes.pam), 400 + 4 * (sizes.windows + sizes.pam), 3
        ),
        "all_distances": Need(2e-3 * n, 600 + 0.025 * n),
        "count": Need(2e-3 * shard, 600, many),
        "normalise": Need(1 + 3e-5 * n, 500),
        "place_on_map": Need(1 + 1e-5 * n, 500 + 2e-4 * n),
        "similarity": Need(3e-4 * n + 2e-10 * n**2, 500 + 0.003 * n, many),
        "similarity_matrix": Need(1e-7 * n**2, 1_000 + 0.03 * n, many),
        "encode": Need(3e-3 * shard, 1_000, many),
        "index": Need(3e-3 * n if sizes.shards == 1 else 2e-4 * n, 800 + 0.002 * n, many),
        "index_reference": Need(4e-3 * reference, 800 + 0.03 * reference, many),
        "score": Need(among / sizes.search_shards, searching, many),
        "score_reference": Need(against / sizes.shards, 1_000 + min(0.01 * reference, 1_000), many),
        "search": Need(0.4 * among + 1e-3 * n, searching, many),
        "search_reference": Need(0.05 * against + 1e-3 * n, searching + 0.015 * reference, many),
        "classify": Need(0.05 * against + 0.1 * n, searching + 0.015 * reference, many),
        "cluster": Need(0.2 * among + 2e-3 * n, searching + 0.002 * n, many),
        "representatives": Need(among + 5e-3 * n, searching + 0.002 * n, many),
        "search_complexes": Need(among + 0.02 * n, searching + 0.03 * n, many),
        "search_reference_complexes": Need(against + 0.02 * n, searching + 0.03 * reference, many),
        "cluster_complexes": Need(0.02 * n + 1e-8 * n**2, searching + 0.03 * n, many),
        "layout": Need(5 + 1e-3 * n, 1_000 + 0.002 * n, many),
        "summarise": Need(1 + 2e-4 * n + 0.05 * sizes.sequences, 500 + 0.002 * n),
        "report": Need(5 + 1e-3 * n, 1_000 + 0.003 * n + 0.015 * reference, many),
        "figures": Need(8 + 1e-4 * n, 1_000 + 0.002 * n + 0.015 * reference),
        "predict_topology": Need(2 * sizes.sequences, 500 + 40 * sizes.sequences, 4),
        "alphabet": Need(2 + 10 * sizes.annotated, 1_000 + 40 * sizes.annotated),
        "breakdown": Need(0.02 * among + 1e-3 * n, 1_000 + 0.05 * n),
        "sweep_settings": Need(600 + 0.1 * n + 5e-7 * n**2, 3_000 + 0.05 * n, many),
        "train": Need(10_000, 8_000 + 0.2 * n, 3),
    }
    return needs[rule]


def search_seconds(queries: float, targets: float) -> float:
    """The core-seconds of a search. A larger one aligns a smaller share of its pairs."""
    pairs = queries * targets
    return min(1.2e-6 * pairs, 120 + 4e-7 * pairs)


def all_against_all_seconds(domains: float) -> float:
    """The core-seconds of a set's search against itself. A large set's hits are bounded."""
    return search_seconds(domains, domains / 2) if domains <= LARGE_SET else 0.012 * domains


def domains_in(files: Iterable[InputFile]) -> float:
    """How many domains these files hold, as guessed from their names and sizes."""
    total = 0.0
    for file in files:
        if file.kind is Kind.TABLE:
            total += file.size / TABLE_BYTES_PER_DOMAIN
        elif file.kind is Kind.FOLDCOMP:
            total += file.size / FOLDCOMP_BYTES_PER_DOMAIN
        elif file.kind is Kind.TEMPLATE:  # It is never opened.
            continue
        elif file.kind is Kind.ARCHIVE or file.path.endswith((".gz", ".bz2", ".xz", ".bcif")):
            total += max(1, file.size / file.shares / COMPRESSED_BYTES_PER_DOMAIN)
        else:
            total += max(1, file.size / TEXT_BYTES_PER_DOMAIN)
    return total


def shards_for(domains: float) -> tuple[int, int]:
    """How many shards the linear stages get, and how many the search of all against all does.

    They are powers of two, so that a few more files seldom move the others to new shards.

    >>> [shards_for(domains) for domains in (0, 20_000, 100_000, 3_000_000)]
    [(1, 1), (1, 1), (8, 2), (256, 64)]
    """
    linear = domains / DOMAINS_PER_SHARD
    search = all_against_all_seconds(domains) / SECONDS_PER_SEARCH_SHARD
    return _power_of_two(max(linear, 1)), _power_of_two(max(search, 1))


def _power_of_two(minimum: float) -> int:
    return min(MAX_SHARDS, 2 ** math.ceil(math.log2(minimum)))
