"""The annotated proteins that a UniProt query finds."""

import logging
from collections.abc import Iterator
from pathlib import Path

import requests

from foldlex.core.errors import InputError
from foldlex.core.parallel import progress
from foldlex.core.types import PathLike
from foldlex.io.atomic import atomic_path
from foldlex.io.http import TIMEOUT_SECONDS, retrying_session
from foldlex.sequences.alphabet.settings import UniprotSettings

logger = logging.getLogger(__name__)

PAGE_SIZE = 500
COLUMNS = {
    "accession": "Entry",
    "sequence": "Sequence",
    "fragment": "Fragment",
    "ft_signal": "Signal peptide",
    "ft_transmem": "Transmembrane",
    "ft_intramem": "Intramembrane",
    "ft_topo_dom": "Topological domain",
}


def download_uniprot(
    query: str,
    path: PathLike,
    base_url: str = UniprotSettings.base_url,
    most: int = UniprotSettings.most,
) -> int:
    """Write every entry that `query` finds as a table for `read_annotated`, and count them.

    The file appears only if the whole result arrived. Over `most` entries are refused.
    """
    UniprotSettings(base_url, most)  # It checks them.
    if not query.strip():
        raise InputError("the UniProt query is empty")
    count, release = 0, None
    with atomic_path(Path(path)) as partial, partial.open("w", encoding="utf-8") as file:
        print(*COLUMNS.values(), sep="\t", file=file)
        for page in progress(_pages(query, base_url), "pages"):
            rows = _rows(page)
            count += len(rows)
            total = int(page.headers.get("x-total-results", count))
            release = page.headers.get("x-uniprot-release")
            if max(total, count) > most:
                raise InputError(
                    f"the query finds {max(total, count):,} entries, over the limit of {most:,};"
                    " narrow it (with reviewed:true, say) or raise --most"
                )
            file.writelines(f"{row}\n" for row in rows)
        if count != total:
            raise InputError(f"UniProt announced {total:,} entries but sent {count:,}; try again")
        if not count:
            raise InputError(f"the UniProt query {query!r} finds no entries")
    logger.info("Downloaded %d entries (UniProt release %s).", count, release or "not stated")
    return count


def _pages(query: str, base_url: str) -> Iterator[requests.Response]:
    """The pages of the result, each of which links to the next."""
    url: str | None = f"{base_url.rstrip('/')}/uniprotkb/search"
    fields = {"query": query, "format": "tsv", "fields": ",".join(COLUMNS), "size": str(PAGE_SIZE)}
    visited: set[str] = set()
    with retrying_session() as session:
        while url:
            if url in visited:
                raise InputError(f"UniProt's pages lead back to {url}")
            try:
                page = session.get(url, params=None if visited else fields, timeout=TIMEOUT_SECONDS)
                if page.status_code == 400:
                    messages = " ".join(page.json().get("messages", []))
                    raise InputError(f"UniProt refused the query {query!r}: {messages}")
                page.raise_for_status()
            except requests.RequestException as error:
                raise InputError(f"the download from {base_url} failed: {error}") from error
            visited.add(url)
            yield page
            url = page.links.get("next", {}).get("url")


def _rows(page: requests.Response) -> list[str]:
    """A page's lines without its header. Columns are in the order asked for, under any heading."""
    lines = [line.decode("utf-8", "replace") for line in page.content.splitlines() if line]
    if any(line.count("\t") != len(COLUMNS) - 1 for line in lines):
        raise InputError(f"{page.url} did not answer with a table of proteins; try again later")
    return [line for line in lines if not line.startswith("Entry\t")]
