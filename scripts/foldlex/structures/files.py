"""Read many structure files and archives, in worker processes when there are enough of them."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from foldlex.core.parallel import batches_of, pool_map, progress, thread_count
from foldlex.io.mapped import Overflow
from foldlex.structures.chains import Chains, Origin, Residues
from foldlex.structures.formats import chains_from_bytes
from foldlex.structures.limits import check_size
from foldlex.structures.listing import ARCHIVES, InputFile, Kind, without_suffixes
from foldlex.structures.selection import EXCLUDED, Selection
from foldlex.structures.skips import NOT_NAMED_A_STRUCTURE, Cause, Skip, UnusableFile

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from foldlex.structures.archives import Member

FILES_PER_TASK = 64
BYTES_PER_TASK = 4_000_000
MIN_TASKS_FOR_WORKERS = 4

UNSUPPORTED = "foldlex reads PDB, mmCIF, BinaryCIF and Foldcomp files, loose or in one archive"
REFUSALS = {
    Kind.OTHER: (Cause.OTHER_FILE, NOT_NAMED_A_STRUCTURE),
    Kind.TEMPLATE: (Cause.OTHER_FILE, "a predictor's template or input; name it to read it"),
}


class Part(NamedTuple):
    """What some files gave, and which of them each chain and each skip comes from."""

    files: list[InputFile]
    chains: Chains
    chain_files: list[int]  # Indices into `files`.
    skip_files: list[int]

    def kept_in(self, overflow: Overflow) -> "Part":
        """As `Chains.kept_in`."""
        return self._replace(chains=self.chains.kept_in(overflow))


class Job(NamedTuple):
    """A file to read: from its `data` if it is in an archive, and not at all if `refused`."""

    file: int  # Which of the listed files it is, or is in.
    origin: Origin
    size: int = 0
    data: bytes | None = None
    refused: tuple[Cause, str] | None = None


def read_files(files: list[InputFile], selection: Selection, threads: int | None) -> Part:
    """The chains of structure files and archives, in the order of `files`."""
    overflow = Overflow()
    done = [part.kept_in(overflow) for part in _run_tasks(files, selection, threads)]
    return Part(
        files,
        Chains.concatenate([part.chains for part in done]),
        [index for part in done for index in part.chain_files],
        [index for part in done for index in part.skip_files],
    )


def finish_chains(parsed: list[Chains]) -> tuple[Chains, list[int], list[int]]:
    """Join what the parsers gave, drop residues without coordinates, and find the breaks.

    Doing that for many files at once is much quicker. Also returns which of `parsed` each chain
    and each skip comes from.
    """
    joined = Chains.concatenate(parsed)
    residues = joined.residues.without_missing().with_breaks_found()
    owners = [number for number, each in enumerate(parsed) for _ in each.info]
    skips = [(number, skip) for number, each in enumerate(parsed) for skip in each.skips]
    faults = residues.faults()
    skips += [(owners[row], joined.info[row].skip(Cause.DAMAGED, faults[row])) for row in faults]
    skips.sort(key=lambda pair: pair[0])  # So that their order is the same in any tasks.
    rows = [row for row in range(len(joined)) if row not in faults]
    chains = replace(joined, residues=residues, skips=[skip for _, skip in skips]).take(rows)
    return chains, [owners[row] for row in rows], [number for number, _ in skips]


def unusable(origin: Origin, error: UnusableFile) -> Chains:
    """No chains, and the skip that says why."""
    skip = Skip(origin.name, origin.path, error.cause.value, str(error))
    return Chains([], Residues.empty(), [skip])


def _run_tasks(files: list[InputFile], selection: Selection, threads: int | None) -> Iterator[Part]:
    total = None if any(file.kind in ARCHIVES for file in files) else len(files)
    jobs = progress(_jobs(files, selection), "Reading", total)
    min_size = BYTES_PER_TASK // FILES_PER_TASK
    tasks = batches_of(jobs, lambda job: max(job.size, min_size), BYTES_PER_TASK)
    first = list(islice(tasks, MIN_TASKS_FOR_WORKERS))
    workers = min(thread_count(threads), total or sys.maxsize)
    pool = _worker_pool(workers) if workers > 1 and len(first) == MIN_TASKS_FOR_WORKERS else None
    read = partial(_read_task, all_models=selection.all_models, assembly=selection.assembly)
    if pool is None:
        yield from map(read, chain(first, tasks))
        return
    with pool:
        yield from pool_map(read, chain(first, tasks), pool, workers)


def _worker_pool(workers: int) -> "Executor | None":
    """Workers that do not import the caller's script again, so it needs no main guard."""
    import multiprocessing

    if multiprocessing.current_process().daemon:
        return None  # The worker of someone else's pool may not have children.
    if sys.platform == "linux":
        from concurrent.futures import ProcessPoolExecutor

        return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))
    from joblib.externals import loky

    return loky.ProcessPoolExecutor(workers)


def _origin(relative: str, path: str, number: int = 0) -> Origin:
    return Origin(without_suffixes(relative.rpartition("/")[2]), relative, path, number)


def _jobs(files: list[InputFile], selection: Selection) -> Iterator[Job]:
    for index, file in enumerate(files):
        origin = _origin(file.relative, file.path)
        if file.kind in ARCHIVES and not selection.excludes(origin):
            from foldlex.structures.archives import map_members

            try:
                yield from map_members(file, partial(_member_job, index, file.path, selection))
            except UnusableFile as error:
                yield Job(index, origin, refused=(error.cause, str(error)))
        elif file.share == 0:
            yield _job(index, origin, file.kind, file.size, selection)


def _job(index: int, origin: Origin, kind: Kind, size: int, selection: Selection) -> Job:
    if selection.excludes(origin):
        return Job(index, origin, refused=(Cause.EXCLUDED, EXCLUDED))
    if kind is not Kind.STRUCTURE:
        return Job(index, origin, refused=REFUSALS.get(kind, (Cause.UNSUPPORTED, UNSUPPORTED)))
    try:
        check_size(size)
    except UnusableFile as error:
        return Job(index, origin, refused=(error.cause, str(error)))
    return Job(index, origin, size)


def _member_job(index: int, archive: str, selection: Selection, member: "Member") -> Job:
    origin = _origin(member.relative, f"{archive}/{member.relative}", member.number)
    job = _job(index, origin, member.kind, member.size, selection)
    if job.refused:
        return job
    try:
        return job._replace(data=member.read())
    except UnusableFile as error:
        return job._replace(refused=(error.cause, str(error)))


def _read_task(jobs: list[Job], all_models: bool, assembly: int | None) -> Part:
    """A part whose indices refer to the files of the whole reading."""
    chains, chain_jobs, skip_jobs = finish_chains(
        [_read_job(job, all_models, assembly) for job in jobs]
    )
    indices = [job.file for job in jobs]
    return Part([], chains, [indices[n] for n in chain_jobs], [indices[n] for n in skip_jobs])


def _read_job(job: Job, all_models: bool, assembly: int | None) -> Chains:
    try:
        if job.refused:
            raise UnusableFile(*job.refused)
        data = read_bytes(job.origin.path) if job.data is None else job.data
        return chains_from_bytes(data, job.origin, all_models, assembly)
    except UnusableFile as error:
        return unusable(job.origin, error)


def read_bytes(path: str) -> bytes:
    """A file's content. Raises `UnusableFile` if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each file is slow)
            return file.read()
    except OSError as error:
        raise UnusableFile(Cause.UNREADABLE, error.strerror or str(error)) from error
