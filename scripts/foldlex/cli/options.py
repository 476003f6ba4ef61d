"""Options and argument types that several commands share."""

from pathlib import Path

import click

EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)


def _checked_table(context: click.Context, _: click.Parameter, path: Path) -> Path:
    from foldlex.files.tables import check_table_path

    check_table_path(path)
    return path


output_table = click.option(
    "-o",
    "--output",
    type=NEW_FILE,
    required=True,
    callback=_checked_table,
    help="Table to write: .parquet or .tsv.",
)
output_folder = click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="Folder to write to.",
)
threads = click.option(
    "--threads", type=click.IntRange(min=1), show_default="all cores", help="Cores to use."
)
seed = click.option("--seed", type=click.IntRange(min=0), default=0, help="Random seed.")
