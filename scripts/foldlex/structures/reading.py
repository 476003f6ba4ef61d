"""The steps from a list of input files to whole protein chains with unique ids."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foldlex.core.errors import InputError
from foldlex.structures.batches import read_stored_chains
from foldlex.structures.cache import Cache, read_changed
from foldlex.structures.chains import ChainInfo, Chains
from foldlex.structures.collection import Structures
from foldlex.structures.confidence import overruled
from foldlex.structures.listing import InputFile, Kind
from foldlex.structures.naming import with_unique_ids
from foldlex.structures.selection import Selection
from foldlex.structures.settings import ReadSettings
from foldlex.structures.skips import Skip, other_files

log = logging.getLogger(__name__)


def read_listed(
    files: list[InputFile] | None,
    settings: ReadSettings,
    threads: int | None = None,
    cache: Cache = None,
    *,
    parts: Sequence[Path] = (),
    ignored: Sequence[str] = (),
    in_memory: Sequence[Chains] = (),
) -> Structures:
    """The chains of `files` and of `in_memory`, sorted by id unless `files` is None.

    Files that `cache` or one of the saved `parts` holds unchanged are not opened. `ignored` are
    the other files of the input's folders, which are listed as skipped. The caller cuts domains,
    and then ends with `Structures.checked`.
    """
    if files is not None and not files and not any(in_memory):
        raise _no_structure_files(ignored)
    selection = Selection(settings)
    tables = [file for file in files or () if file.kind is Kind.TABLE]
    others = [file for file in files or () if file.kind is not Kind.TABLE]
    stored = [read_stored_chains(file) for file in tables]
    sources = [read_changed(others, selection, threads, cache, parts)]
    sources += [*stored, *in_memory]
    chains = Chains.concatenate([each for each in sources if each.info or each.skips])
    # A statement for each step, so that the residues of the one before are freed.
    del sources
    carried = [skip for each in stored for skip in each.skips]
    del stored
    chains = with_unique_ids(chains)
    chains = selection.of_chains(chains)
    chains = overruled(chains, settings)
    if files is not None:
        ids = [info.id for info in chains.info]
        chains = chains.take(sorted(range(len(ids)), key=ids.__getitem__), other_files(ignored))
    if carried:
        chains = _without_outdated(chains, carried)
    if settings.plddt != "auto" or not all(info.origin.in_table for info in chains.info):
        _log_plddt(chains.info)
    return Structures.from_chains(chains)


def _without_outdated(chains: Chains, carried: list[Skip]) -> Chains:
    """An index's earlier skips count once, and not at all for what has been read since."""
    found = {(name, info.file) for info in chains.info for name in (info.id, info.structure)}
    outdated = {skip for skip in carried if (skip.id, skip.file) in found}
    return replace(chains, skips=[x for x in dict.fromkeys(chains.skips) if x not in outdated])


def _log_plddt(info: list[ChainInfo]) -> None:
    parts = []
    for has_plddt, words in ((True, "with pLDDT"), (False, "without")):
        counts = Counter(x.plddt_evidence for x in info if (x.min_plddt is not None) == has_plddt)
        grounds = ", ".join(f"{evidence}: {count:,}" for evidence, count in counts.most_common())
        parts.append(f"{counts.total():,} {words}" + (f" ({grounds})" if grounds else ""))
    if info:
        log.info("Chains: %s", "; ".join(parts))


def _no_structure_files(ignored: Sequence[str]) -> InputError:
    suffixes = Counter(Path(path).suffix.lower() for path in ignored)
    others = ", ".join(f"{count:,} {suffix}" for suffix, count in suffixes.most_common(5))
    message = "no structure files (.pdb, .ent, .cif, .bcif, .fcz, or archives of them) in the input"
    if others:
        message += f"; it has {others}"
    if ".parquet" in suffixes:
        message += "; name a Parquet table directly"
    return InputError(message)
