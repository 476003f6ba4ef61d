"""Read structure files and tar archives, in worker processes when there are many."""

import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foldlex.files.columns import offsets_of
from foldlex.parallel import progress, thread_count
from foldlex.structures.chains import Chain, protein_chains
from foldlex.structures.formats import check_size
from foldlex.structures.listing import InputFile, Kind, is_hidden, kind_of, without_suffixes
from foldlex.structures.members import Batch, Member, Source, accession_in
from foldlex.structures.residues import NO_INSERTION, Residues
from foldlex.structures.skips import Cause, Skip, UnusableFile

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

FILES_A_TASK = 64
BYTES_A_TASK = 4_000_000
FEWEST_TASKS_FOR_WORKERS = 4
UNSUPPORTED = "foldlex reads PDB, mmCIF and BinaryCIF files, and tar archives of them"

NO_CHAIN = Chain(
    "", np.empty((0, 3), np.float32), *(np.empty(0, t) for t in ("u1", "i4", "u1", "f4"))
)


class Job(NamedTuple):
    """A file to read: from its `data` if it is in an archive, and not at all if `refused`."""

    source: Source
    size: int = 0
    data: bytes | None = None
    refused: tuple[Cause, str] | None = None


def read_files(
    files: list[InputFile], is_excluded: Callable[[Source], bool], threads: int | None
) -> Iterator[Batch]:
    """The chains of structure files and archives, in the order of `files`."""
    total = None if any(file.kind is Kind.ARCHIVE for file in files) else len(files)
    tasks = _tasks(progress(_jobs(files, is_excluded), "Reading", total))
    first = list(islice(tasks, FEWEST_TASKS_FOR_WORKERS))
    workers = min(thread_count(threads), total or sys.maxsize)
    pool = _worker_pool(workers) if workers > 1 and len(first) == FEWEST_TASKS_FOR_WORKERS else None
    if pool is None:
        yield from map(_read_task, chain(first, tasks))
        return
    pending: deque[Future[Batch]] = deque()
    with pool:
        for task in chain(first, tasks):
            pending.append(pool.submit(_read_task, task))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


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


def _tasks(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    task: list[Job] = []
    size = 0
    for job in jobs:
        task.append(job)
        size += job.size
        if len(task) == FILES_A_TASK or size > BYTES_A_TASK:
            yield task
            task, size = [], 0
    if task:
        yield task


def _source(relative: str, path: str, place: int = 0) -> Source:
    return Source(without_suffixes(relative.rpartition("/")[2]), relative, path, place)


def _jobs(files: list[InputFile], is_excluded: Callable[[Source], bool]) -> Iterator[Job]:
    def refusal(source: Source, kind: Kind, size: int) -> Job | None:
        if is_excluded(source):
            return Job(source, refused=(Cause.EXCLUDED, "matches an excluded pattern"))
        if kind is not Kind.STRUCTURE:
            return Job(source, refused=(Cause.UNSUPPORTED, UNSUPPORTED))
        try:
            check_size(size)
        except UnusableFile as error:
            return Job(source, refused=(error.cause, str(error)))
        return None

    for file in files:
        source = _source(file.relative, file.path)
        if file.kind is Kind.ARCHIVE and not is_excluded(source):
            yield from _archive_jobs(source, refusal)
        else:
            yield refusal(source, file.kind, file.size) or Job(source, file.size)


def _archive_jobs(
    archive: Source, refusal: Callable[[Source, Kind, int], Job | None]
) -> Iterator[Job]:
    """Members are read one after another into memory; nothing is extracted."""
    import lzma
    import tarfile

    count = 0
    try:
        with tarfile.open(archive.path) as tar:
            for member in tar:
                parts = [part for part in member.name.split("/") if part not in ("", ".", "..")]
                if member.isdir() or not parts or any(map(is_hidden, parts)):
                    continue
                if (kind := kind_of(parts[-1])) in (None, Kind.TABLE):
                    continue
                count += 1
                source = _source("/".join(parts), "/".join([archive.path, *parts]), count)
                if refused := refusal(source, kind or Kind.STRUCTURE, member.size):
                    yield refused
                elif member.isfile() and (stream := tar.extractfile(member)):
                    yield Job(source, member.size, stream.read())
                else:
                    yield Job(source, refused=(Cause.UNSUPPORTED, "a link inside an archive"))
            # tarfile takes a missing or garbled header for the end of the archive.
            tar.fileobj.seek(tar.offset)
            if tar.fileobj.read(2**16).strip(b"\0") or tar.fileobj.tell() == tar.offset:
                raise EOFError("the archive is cut off or garbled")
    except (tarfile.TarError, OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        detail = f"reading stopped after {count} files: {str(error).splitlines()[0]}"
        yield Job(archive, refused=(Cause.DAMAGED, detail))
    else:
        if not count:
            yield Job(archive, refused=(Cause.NO_PROTEIN, "no structure files in the archive"))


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


def _read_task(jobs: list[Job]) -> Batch:
    members, chains, skips = [], [], []
    for job in jobs:
        source = job.source
        try:
            found = _read_job(job)
        except UnusableFile as error:
            skips.append(Skip(source.name, source.path, error.cause.value, str(error)))
            continue
        accession = accession_in(source.name)
        for each in found:
            name = f"{source.name}_{each.name}" if len(found) > 1 else source.name
            members.append(Member(name, source.path, each.name, accession, source, source.name))
        chains += found
    residues = _residues(chains).without_missing().with_breaks_found()
    return Batch(members, residues, skips).without_bad_coordinates()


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
