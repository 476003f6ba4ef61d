"""`read_structures`: read protein chains from any input, and cut them into domains on the way."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from foldlex.core.types import PathLike
from foldlex.domains.cutting import cut
from foldlex.domains.ranges import locate_ranges, read_ranges
from foldlex.domains.table import Domains
from foldlex.structures.cache import Cache
from foldlex.structures.collection import Structures
from foldlex.structures.listing import list_input_files, once_each
from foldlex.structures.manifests import read_manifest
from foldlex.structures.reading import read_listed
from foldlex.structures.selection import Selection
from foldlex.structures.settings import AUTO_DOMAINS, ModelChoice, PlddtChoice, ReadSettings
from foldlex.structures.sources import Source, is_in_memory, read_source

Names = str | Iterable[str] | None


def read_structures(
    inputs: Source,
    *,
    chains: Names = ReadSettings.chains,
    exclude: Names = ReadSettings.exclude,
    domains: PathLike | Domains | None = ReadSettings.domains,
    models: ModelChoice = ReadSettings.models,
    assembly: int | None = ReadSettings.assembly,
    plddt: PlddtChoice = ReadSettings.plddt,
    min_plddt: float | None = ReadSettings.min_plddt,
    threads: int | None = None,
    cache: Cache = None,
) -> Structures:
    """Every protein chain of `inputs`, however short.

    `inputs` is one of these, or a list of them:

    - a path: a structure file, folder, archive, Foldcomp database, Parquet table or index;
    - PDB or mmCIF text, or a structure of gemmi, Biopython or biotite;
    - an (L, 3) array of Cα positions in Å, a data frame with `id`, `sequence` and `ca`, or
      `Structures`.

    It may also be a dict that gives names to files, texts, structures or arrays. Chains from paths
    are sorted by id; those from memory alone keep their order.

    `chains` keeps only the chains so named, and `exclude` leaves out the ids and files that match
    shell patterns. `domains` is a table of residue ranges to cut the chains by, or "auto" to have
    them found. With `models="all"`, every model of an ensemble or trajectory is a structure.
    `assembly` builds the biological assembly of that number from each file's own records.
    `plddt` ("yes" or "no") says whether the B-factor column is pLDDT, and residues under
    `min_plddt` are masked. With a `cache` file (.npz), the next call opens only changed files.

    What is left out is in the result's `skipped`. If that is everything, `InputError` is raised.
    """
    settings = ReadSettings(
        chains=_as_tuple(chains),
        exclude=_as_tuple(exclude),
        models=models,
        assembly=assembly,
        plddt=plddt,
        min_plddt=min_plddt,
    )
    read = partial(read_source, inputs, settings, threads, cache)
    return _read_and_cut(read, domains, settings, threads, keep_order=is_in_memory(inputs))


def read_manifest_structures(
    manifest: Path,
    parts: Sequence[Path],
    also: Sequence[Path],
    settings: ReadSettings,
    threads: int | None = None,
    cache: Path | None = None,
) -> Structures:
    """`read_structures` of the files in one of the workflow's manifests, and of the inputs `also`.

    Files that one of `parts` holds unchanged are not opened.
    """
    files = once_each([*read_manifest(manifest), *list_input_files(also)])
    read = partial(read_listed, files, settings, threads, cache, parts=parts)
    return _read_and_cut(read, settings.domains, settings, threads)


def _read_and_cut(
    read: Callable[[], Structures],
    domains: PathLike | Domains | None,
    settings: ReadSettings,
    threads: int | None,
    keep_order: bool = False,
) -> Structures:
    if domains is None:
        return read().checked()
    if isinstance(domains, Domains):
        structures = read()
    elif str(domains) == AUTO_DOMAINS:
        from foldlex.domains.parser import parse  # It loads numba.

        structures = read()
        domains = Domains.concatenate(
            [parse(each, threads=threads) for each in structures.batches()]
        )
    else:
        ranges = read_ranges(Path(domains))  # First, so that a faulty table wastes no time.
        structures = read()
        domains = locate_ranges(ranges, structures)
    structures = Selection(settings).of_domains(cut(structures, domains))
    if not keep_order:
        structures = structures.take(sorted(range(len(structures)), key=structures.ids.__getitem__))
    return structures.checked()


def _as_tuple(names: Names) -> tuple[str, ...]:
    if isinstance(names, str | os.PathLike):
        return (str(names),)
    return () if names is None else tuple(map(str, names))
