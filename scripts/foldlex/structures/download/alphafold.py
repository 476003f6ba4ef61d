"""Models from AlphaFold DB, each cached as gzipped mmCIF under its own id.

A protein's model is ``AF-ACCESSION-F1``. Some proteins have only pieces instead: overlapping
fragments ``F1``, ``F2``, ..., or models of single domains with ids such as ``AF-0000000365840311``.
"""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from foldlex.structures.download.fetcher import (
    BAD_RESPONSE,
    NOT_FOUND,
    DownloadError,
    Fetched,
    Fetcher,
    is_remote,
)
from foldlex.structures.download.settings import PUBLIC

PIECE = "piece"
MAX_ANSWER_BYTES = 20_000_000
HEAD_BYTES = 500_000  # Of a model's file; its own id and its range are stated within them.

_MODEL_ID = re.compile(r"AF-[A-Za-z0-9-]{1,60}")  # It becomes a file's name.
_NAMED_BY_ACCESSION = re.compile(r"AF-(.+)-F\d+")
_FIRST_FRAGMENT = re.compile(rb"seq_db_align_end +1400\b")

Record = dict[str, Any]  # One model, as the API describes it.


def alphafold_models(fetcher: Fetcher, base: str, entry: str) -> Iterator[Fetched | DownloadError]:
    """The model with the id `entry`; for an accession, its whole model or else all its pieces."""
    answer = f"afdb/{entry}.json"
    if not fetcher.refresh and not (fetcher.cache / answer).exists():
        # Release 0.1 cached any piece under the whole protein's id, so its files must prove theirs.
        model = model_id_for(entry)
        earlier = fetcher.cache / f"alphafold/{model}.cif.gz"
        if stated_id(earlier) == model and not _FIRST_FRAGMENT.search(_head(earlier)):
            yield Fetched(earlier.name, earlier)
            return

    def ask(path: Path) -> None:
        # The API names the current version's file; the addresses of old versions stop working.
        match = _NAMED_BY_ACCESSION.fullmatch(entry)
        url = f"{base}/api/prediction/{match[1] if match else entry}"
        records = _chosen(fetcher.fetch(url, path, _read_answer, MAX_ANSWER_BYTES), entry)
        path.write_text(json.dumps([_summary(record, url, base) for record in records]))

    models = json.loads(fetcher.cached(answer, ask).read_bytes())
    is_whole = [model["id"] for model in models] == [model_id_for(entry)]
    for model in models:
        name = f"{model['id']}.cif.gz"
        try:
            path = fetcher.cached(f"afdb/{name}", partial(fetcher.fetch_structure, model["url"]))
        except DownloadError as error:
            (fetcher.cache / answer).unlink(missing_ok=True)  # Its addresses may be out of date.
            yield error
            continue
        yield Fetched(name, path) if is_whole else Fetched(name, path, PIECE, model["residues"])


def model_id_for(entry: str) -> str:
    """The id of an accession's whole model; a model's id stays as it is."""
    return entry if entry.startswith("AF-") else f"AF-{entry}-F1"


def stated_id(path: Path) -> str | None:
    """The AlphaFold DB id that a gzipped mmCIF file gives itself, if any."""
    match = re.match(r"\s*data_(\S+)", _head(path)[:200].decode(errors="replace"))
    return match[1] if match and _MODEL_ID.fullmatch(match[1]) else None


def _head(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            return file.read(HEAD_BYTES)
    except (OSError, EOFError, zlib.error):
        return b""


def _read_answer(path: Path) -> dict[str, Record]:
    """The API's records that have a file, by their ids."""
    answer = json.loads(path.read_bytes()) or []
    if not isinstance(answer, list) or not all(isinstance(record, dict) for record in answer):
        raise ValueError("the answer is not a list of models")
    records = {}
    for record in answer:
        id_ = str(record.get("modelEntityId") or record.get("entryId"))  # The latter is older.
        if record.get("cifUrl") and _MODEL_ID.fullmatch(id_):
            records[id_] = record | {"id": id_}
    return records


def _chosen(records: dict[str, Record], entry: str) -> list[Record]:
    """The records that `entry` asks for. The API also lists isoforms and complexes, in no order."""
    if entry.startswith("AF-"):
        chosen = [records[entry]] if entry in records else []
    else:
        fragment = re.compile(rf"AF-{entry}-F\d+")
        fragments = [record for id_, record in records.items() if fragment.fullmatch(id_)]
        chosen = fragments or [
            record
            for record in records.values()
            if record.get("uniprotAccession") == entry and not record.get("isComplex")
        ]
    if not chosen:
        others = f"; there are {', '.join(records)}" if records else ""
        raise DownloadError(NOT_FOUND, f"no model {model_id_for(entry)}{others}")
    return chosen


def _summary(record: Record, url: str, base: str) -> dict[str, str]:
    """A model's id, the address of its file, and the residues that it covers in words."""
    address = str(record["cifUrl"])
    if address.startswith(f"{PUBLIC.alphafold}/"):  # A mirror may repeat the public answer.
        address = base + address.removeprefix(PUBLIC.alphafold)
    address = urljoin(url, address)
    if not is_remote(address):
        raise DownloadError(BAD_RESPONSE, f"{url} names no web address for the model")
    start, end = record.get("sequenceStart"), record.get("sequenceEnd")
    residues = f"residues {start}-{end}" if start and end else "its residues are not stated"
    return {"id": record["id"], "url": address, "residues": residues}
