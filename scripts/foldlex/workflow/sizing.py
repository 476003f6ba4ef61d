"""How a run is cut into shards, and what each job needs. Sizes are in domains of 175 residues."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from foldlex.structures.listing import InputFile, Kind

TABLE_BYTES_A_DOMAIN = 2_400
DOMAINS_A_SHARD = 20_000
MOST_THREADS = 16
_TEXT_BYTES_A_DOMAIN, _PACKED_BYTES_A_DOMAIN = 100_000, 25_000
_SECONDS_A_THREAD = 2  # Less work than this is not worth another core.
_SECONDS_A_SEARCH_SHARD = 30_000
_MOST_SHARDS = 1024


class Need(NamedTuple):
    """A job's core-seconds and megabytes, as guessed from the figures in docs/benchmarks.md."""

    seconds: float
    megabytes: float
    most_threads: int = 1

    @property
    def threads(self) -> int:
        return max(1, min(self.most_threads, math.ceil(self.seconds / _SECONDS_A_THREAD)))

    @property
    def is_small(self) -> bool:
        """Whether it would wait longer in a cluster's queue than it runs."""
        return self.seconds <= 20 and self.megabytes <= 2_000


class Sizes(NamedTuple):
    structures: float
    shards: int
    search_shards: int
    reference: float
    sequences: float = 0  # Megabytes of them, for their topology.
    annotated: float = 0  # Megabytes of those for the alphabets.
    windows: float = 0  # Megabytes of the codebook's sample.
    pam: float = 0  # Megabytes of the distances between the windows that PAM is given.


def need_of(rule: str, sizes: Sizes) -> Need:
    n, reference, many = sizes.structures, sizes.reference, MOST_THREADS
    shard = n / sizes.shards
    among, against = search_seconds(n, n / 2), search_seconds(n, reference)
    searching = 1_000 + 0.015 * n
    needs = {
        "read_part": Need(1.5e-3 * shard, 500 + 0.02 * shard, many),
        "read": Need(1.5e-3 * shard + 1e-4 * n, 500 + 0.025 * n, many),
        "distances": Need(2 + 2e-6 * n, 600 + 1e-4 * n),
        "sample": Need(1 + 0.05 * sizes.windows, 400 + 6 * sizes.windows),
        "medoids": Need(
            0.05 * (sizes.windows + sizes.pam), 400 + 4 * (sizes.windows + sizes.pam), 3
        ),
        "all_distances": Need(2e-3 * n, 600 + 0.025 * n),
        "count": Need(2e-3 * shard, 600, many),
        "normalise": Need(1 + 3e-5 * n, 500),
        "place_on_map": Need(1 + 1e-5 * n, 500 + 2e-4 * n),
        "similarity": Need(2e-4 * n + 2e-10 * n**2, 500 + 0.008 * n, many),
        "similarity_matrix": Need(1e-7 * n**2, 1_000 + 0.03 * n, many),
        "encode": Need(3e-3 * shard, 1_000, many),
        "index": Need(3e-3 * n if sizes.shards == 1 else 2e-4 * n, 800 + 0.025 * n, many),
        "index_reference": Need(4e-3 * reference, 800 + 0.03 * reference, many),
        "score": Need(among / sizes.search_shards, 800, many),
        "score_reference": Need(against / sizes.shards, 800, many),
        "search": Need(0.05 * among + 1e-3 * n, searching, many),
        "search_reference": Need(0.05 * against + 1e-3 * n, searching + 0.015 * reference, many),
        "classify": Need(0.05 * against + 2e-3 * n, searching + 0.015 * reference, many),
        "cluster": Need(0.05 * among + 1e-3 * n, searching + 0.015 * n, many),
        "representatives": Need(among + 5e-3 * n, searching + 0.015 * n, many),
        "report": Need(5 + 1e-3 * n, 1_000 + 0.03 * n, many),
        "figures": Need(8 + 1e-4 * n, 1_000 + 0.03 * n),
        "predict_topology": Need(2 * sizes.sequences, 500 + 40 * sizes.sequences, 4),
        "alphabet": Need(2 + 10 * sizes.annotated, 1_000 + 40 * sizes.annotated),
        "breakdown": Need(0.02 * among + 1e-3 * n, 1_000 + 0.05 * n),
        "sweep_settings": Need(600 + 0.1 * n + 5e-7 * n**2, 3_000 + 0.05 * n, many),
        "train": Need(10_000, 8_000 + 0.2 * n, 3),
    }
    return needs[rule]


def search_seconds(queries: float, targets: float) -> float:
    """A larger search aligns a smaller share of its pairs."""
    pairs = queries * targets
    return min(1.2e-6 * pairs, 120 + 4e-7 * pairs)


def domains_in(files: Iterable[InputFile]) -> float:
    """A guess from names and sizes."""
    total = 0.0
    for file in files:
        if file.kind is Kind.TABLE:
            total += file.size / TABLE_BYTES_A_DOMAIN
        elif file.kind is Kind.ARCHIVE or file.path.endswith((".gz", ".bz2", ".xz", ".bcif")):
            total += max(1, file.size / file.shares / _PACKED_BYTES_A_DOMAIN)
        else:
            total += max(1, file.size / _TEXT_BYTES_A_DOMAIN)
    return total


def codebook_megabytes(codebook: Mapping[str, Any]) -> tuple[float, float]:
    """Of the sampled windows, and of PAM's table of distances."""
    clara = codebook["sample_size"] or 40 + 10 * codebook["patterns"]
    given = codebook["windows"] if codebook["method"] == "pam" else clara
    return 4e-6 * codebook["windows"] * codebook["window"] ** 2, 4e-6 * given**2


def shards_for(domains: float) -> tuple[int, int]:
    """How many shards the linear stages get, and how many the search of all against all does.

    They are powers of two, so that a few more files seldom move the others to new shards.

    >>> [shards_for(domains) for domains in (0, 20_000, 100_000, 3_000_000)]
    [(1, 1), (1, 1), (8, 8), (256, 256)]
    """
    linear = max(1, domains / DOMAINS_A_SHARD)
    square = max(linear, search_seconds(domains, domains / 2) / _SECONDS_A_SEARCH_SHARD)
    return _power_of_two(linear), _power_of_two(square)


def _power_of_two(least: float) -> int:
    return min(_MOST_SHARDS, 2 ** math.ceil(math.log2(least)))
