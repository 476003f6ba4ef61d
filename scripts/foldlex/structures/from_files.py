"""Read structure files and tar archives, in worker processes when there are many."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foldlex.core.parallel import batches_of, pool_map, progress, thread_count
from foldlex.core.ragged import offsets_of
from foldlex.structures.chains import Chain, protein_chains
from foldlex.structures.limits import check_size
from foldlex.structures.listing import InputFile, Kind, without_suffixes
from foldlex.structures.members import Batch, Member, Source, accession_in
from foldlex.structures.parts import Part
from foldlex.structures.residues import NO_INSERTION, Residues
from foldlex.structures.skips import NOT_NAMED_A_STRUCTURE, Cause, Skip, UnusableFile

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from foldlex.structures.archives import Packed

FILES_A_TASK = 64
BYTES_A_TASK = 4_000_000
FEWEST_TASKS_FOR_WORKERS = 4
UNSUPPORTED = "foldlex reads PDB, mmCIF and BinaryCIF files, and tar archives of them"

NO_CHAIN = Chain(
    "", np.empty((0, 3), np.float32), *(np.empty(0, t) for t in ("u1", "i4", "u1", "f4"))
)


class Job(NamedTuple):
    """A file to read: from its `data` if it is in an archive, and not at all if `refused`."""

    owner: int  # Which of the listed files it is, or is in.
    source: Source
    size: int = 0
    data: bytes | None = None
    refused: tuple[Cause, str] | None = None


Exclusion = Callable[[Source], bool]


def read_files(files: list[InputFile], is_excluded: Exclusion, threads: int | None) -> Part:
    """The chains of structure files and archives, in the order of `files`."""
    done = list(_run_tasks(files, is_excluded, threads)) or [_read_task([])]
    return Part(
        files,
        Batch.concatenate([part.batch for part in done]),
        [owner for part in done for owner in part.member_owners],
        [owner for part in done for owner in part.skip_owners],
    )


def _run_tasks(
    files: list[InputFile], is_excluded: Exclusion, threads: int | None
) -> Iterator[Part]:
    total = None if any(file.kind is Kind.ARCHIVE for file in files) else len(files)
    jobs = progress(_jobs(files, is_excluded), "Reading", total)
    tasks = batches_of(jobs, lambda job: max(job.size, BYTES_A_TASK // FILES_A_TASK), BYTES_A_TASK)
    first = list(islice(tasks, FEWEST_TASKS_FOR_WORKERS))
    workers = min(thread_count(threads), total or sys.maxsize)
    pool = _worker_pool(workers) if workers > 1 and len(first) == FEWEST_TASKS_FOR_WORKERS else None
    if pool is None:
        yield from map(_read_task, chain(first, tasks))
        return
    with pool:
        yield from pool_map(_read_task, chain(first, tasks), pool, workers)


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


def _source(relative: str, path: str, place: int = 0) -> Source:
    return Source(without_suffixes(relative.rpartition("/")[2]), relative, path, place)


def _jobs(files: list[InputFile], is_excluded: Exclusion) -> Iterator[Job]:
    for owner, file in enumerate(files):
        source = _source(file.relative, file.path)
        if file.kind is Kind.ARCHIVE and not is_excluded(source):
            from foldlex.structures.archives import map_members

            try:
                yield from map_members(file, partial(_packed_job, owner, file.path, is_excluded))
            except UnusableFile as error:
                yield Job(owner, source, refused=(error.cause, str(error)))
        elif not file.share:
            yield _job(owner, source, file.kind, file.size, is_excluded)


def _job(owner: int, source: Source, kind: Kind, size: int, is_excluded: Exclusion) -> Job:
    if is_excluded(source):
        return Job(owner, source, refused=(Cause.EXCLUDED, "matches an excluded pattern"))
    if kind is Kind.OTHER:
        return Job(owner, source, refused=(Cause.OTHER_FILE, NOT_NAMED_A_STRUCTURE))
    if kind is not Kind.STRUCTURE:
        return Job(owner, source, refused=(Cause.UNSUPPORTED, UNSUPPORTED))
    try:
        check_size(size)
    except UnusableFile as error:
        return Job(owner, source, refused=(error.cause, str(error)))
    return Job(owner, source, size)


def _packed_job(owner: int, archive: str, is_excluded: Exclusion, member: "Packed") -> Job:
    source = _source(member.relative, f"{archive}/{member.relative}", member.place)
    job = _job(owner, source, member.kind, member.size, is_excluded)
    if job.refused:
        return job
    if member.read is None:
        return job._replace(refused=(Cause.UNSUPPORTED, "a link inside an archive"))
    return job._replace(data=member.read())


def _read_job(job: Job) -> list[Chain]:
    if job.refused:
        raise UnusableFile(*job.refused)
    try:
        if (data := job.data) is None:
            with open(job.source.path, "rb", buffering=0) as file:  # noqa: PTH123 (Path is slow)
                data = file.read()
    except OSError as error:
        raise UnusableFile(Cause.UNREADABLE, error.strerror or str(error)) from error
    return protein_chains(data, job.source.name)


def _read_task(jobs: list[Job]) -> Part:
    """A part whose owners number the files of the whole reading."""
    members, chains, member_jobs, skips = [], [], [], []
    for number, job in enumerate(jobs):
        source = job.source
        try:
            found = _read_job(job)
        except UnusableFile as error:
            skips.append((number, Skip(source.name, source.path, error.cause.value, str(error))))
            continue
        accession = accession_in(source.name)
        for each in found:
            name = f"{source.name}_{each.name}" if len(found) > 1 else source.name
            members.append(Member(name, source.path, each.name, accession, source, source.name))
            member_jobs.append(number)
        chains += found
    residues = _residues(chains).without_missing().with_breaks_found()
    faults = residues.faults()
    skips += [(member_jobs[row], members[row].skip(Cause.DAMAGED, faults[row])) for row in faults]
    skips.sort(key=lambda skip: skip[0])  # So that their order is the same in any tasks.
    rows = [row for row in range(len(members)) if row not in faults]
    return Part(
        [],
        Batch(members, residues, [skip for _, skip in skips]).take(rows),
        [jobs[member_jobs[row]].owner for row in rows],
        [jobs[number].owner for number, _ in skips],
    )


def _residues(chains: list[Chain]) -> Residues:
    offsets = offsets_of([len(each.ca) for each in chains])
    _, *fields, _ = zip(NO_CHAIN, *chains, strict=True)
    ca, letters, numbers, insertion_codes = map(np.concatenate, fields)
    insertion_codes[(insertion_codes < NO_INSERTION) | (insertion_codes > 126)] = NO_INSERTION
    plddt = np.full(len(ca), np.nan, np.float32)
    for row, each in enumerate(chains):
        if each.plddt is not None:
            plddt[offsets[row] : offsets[row + 1]] = each.plddt
    return Residues(offsets, ca, letters, numbers, insertion_codes, plddt, np.zeros(len(ca), bool))
