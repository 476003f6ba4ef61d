"""``foldlex download``."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from foldlex.cli import options
from foldlex.structures.download.settings import (
    CACHE_VARIABLE,
    PUBLIC,
    DownloadSettings,
    Services,
    url_variable,
)


def _url_option(service: str, title: str) -> Callable[..., Any]:
    return click.option(
        f"--{service}-url",
        service,
        metavar="URL",
        default=getattr(PUBLIC, service),
        envvar=url_variable(service),
        show_envvar=True,
        help=f"Base URL of {title}.",
    )


@click.command()
@click.argument("ids", metavar="IDS...", nargs=-1, required=True)
@options.output_folder
@click.option(
    "--failed",
    type=options.NEW_FILE,
    show_default="OUTPUT/failed.tsv",
    help="Table of the ids that failed: id, cause, detail.",
)
@click.option(
    "--labels",
    type=options.NEW_FILE,
    show_default="OUTPUT/labels.tsv, if a set is on the list",
    help="Table of the SCOPe and CATH labels: id, label and the names.",
)
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    envvar=CACHE_VARIABLE,
    show_envvar=True,
    show_default="OUTPUT/.foldlex-cache",
    help="Folder that keeps every download between runs.",
)
@options.settings(DownloadSettings)
@_url_option("pdb", "the PDB's entry files")
@_url_option("alphafold", "AlphaFold DB")
@_url_option("scope", "SCOPe's downloads")
@_url_option("cath", "CATH's releases")
def download(ids: tuple[str, ...], output: Path, **settings: Any) -> None:
    """Download structures from the PDB, AlphaFold DB, SCOPe and CATH.

    IDS are files that list ids, or the ids themselves: PDB entries and chains (4hhb, 4hhb_A,
    4hhb-assembly1_A), UniProt accessions and AlphaFold DB ids (P69905, AF-P69905-F1), and the
    labelled sets scope40, scope95 and cath40. An id that fails is listed, and the rest go on.
    """
    from foldlex.structures.download.folder import download_structures

    services = Services(*(settings.pop(name) for name in Services._fields))
    download_structures(ids, output, services=services, **settings)


COMMANDS = [download]
