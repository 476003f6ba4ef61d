"""Options and argument types that several commands share."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from foldlex.core.settings import Setting, Settings, declared
from foldlex.structures.download.settings import named_set


class _PathOrLink(click.Path):
    """An existing path, or a link that leads nowhere, which the reader lists as skipped."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        is_link = os.path.islink(value)  # noqa: PTH114 (unlike Path's, it never raises)
        return Path(value) if is_link else super().convert(value, param, ctx)


EXISTING = click.Path(exists=True, path_type=Path)
STRUCTURES = _PathOrLink(exists=True, path_type=Path)  # One of many, as a shell's * gives them.
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)


class _FileOrAuto(click.Path):
    """An existing file, or the word auto."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Path("auto") if str(value) == "auto" else super().convert(value, param, ctx)


class _PathOrSet(click.Path):
    """An existing path, or the name of a set of domains, such as scope40."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Path(value) if named_set(value) else super().convert(value, param, ctx)


REFERENCE = _PathOrSet(exists=True, path_type=Path)

_SHORT_FLAGS = {"evalue": "-e"}
# What `--help` calls a setting's value, where neither its type nor its name would say enough.
_METAVARS = {
    "assembly": "NUMBER",
    "chains": "NAMES",
    "exclude": "PATTERN",
    "domains": "FILE|auto",
    "base_url": "URL",
    "where": "COLUMN=VALUE",
}


def settings(
    kind: type[Settings], *names: str, into: str | None = None
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add an option for each of these settings of `kind`, or for all of them.

    The command gets them as keywords or, with `into`, as one object of `kind` under that keyword.
    """
    chosen = names or tuple(declared(kind))

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_object(**given: Any) -> Any:
            values = {name: given.pop(name) for name in chosen}
            return command(**given, **{str(into): kind(**values)})

        decorated = with_object if into else command
        for name in reversed(chosen):
            decorated = _option(declared(kind)[name])(decorated)
        return decorated

    return decorate


def _option(setting: Setting) -> Callable[..., Any]:
    flags = [f"--{setting.name.replace('_', '-')}"]
    if setting.name in _SHORT_FLAGS:
        flags.insert(0, _SHORT_FLAGS[setting.name])
    if setting.kind is bool and setting.default:
        both = f"{flags[0]}/--no-{flags[0].removeprefix('--')}"
        return click.option(both, default=True, show_default=True, help=setting.help)
    if setting.kind is bool:
        return click.option(*flags, is_flag=True, help=setting.help)
    return click.option(
        *flags,
        type=_option_type(setting),
        metavar=_metavar(setting),
        default=setting.default,
        show_default=setting.unset or True,
        multiple=setting.many,
        help=f"{setting.help} Repeatable." if setting.many else setting.help,
    )


def _metavar(setting: Setting) -> str | None:
    """None lets click name a number, a file or the choices."""
    is_free_text = setting.kind is str and not setting.choices
    return _METAVARS.get(setting.name, setting.name.upper() if is_free_text else None)


def _option_type(setting: Setting) -> Any:
    if setting.choices:
        return click.Choice(setting.choices, case_sensitive=False)
    if setting.name == "domains":
        return _FileOrAuto(exists=True, dir_okay=False, path_type=Path)
    if setting.kind is Path:
        return EXISTING_FILE
    if setting.minimum is not None:
        number_range: Any = click.IntRange if setting.kind is int else click.FloatRange
        return number_range(setting.minimum, setting.maximum)
    return setting.kind


def _checked_table(context: click.Context, _: click.Parameter, path: Path) -> Path:
    from foldlex.io.tables import check_table_path

    check_table_path(path)
    return path


output_table = click.option(
    "-o",
    "--output",
    type=NEW_FILE,
    required=True,
    callback=_checked_table,
    help="Table to write: .parquet, .tsv or .csv.",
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
bounded = click.option(
    "--bounded", is_flag=True, hidden=True, help="The workflow's limit on a large set's hits."
)
part = click.option("--part", type=click.IntRange(min=1), default=1, help="Which part to do.")
parts = click.option("--parts", type=click.IntRange(min=1), default=1, help="Of how many.")
seed = click.option("--seed", type=click.IntRange(min=0), default=0, help="Random seed.")


def _conditions(
    context: click.Context, _: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    pairs = [[part.strip() for part in condition.split("=", 1)] for condition in given]
    if any(len(pair) != 2 for pair in pairs) or len(dict(pairs)) < len(pairs):
        raise click.UsageError("--where takes COLUMN=VALUE, once for each column")
    return dict(pairs)


def where(what: str) -> Callable[..., Any]:
    """The option ``--where``, which gives the command a dict; `what` names the things it picks."""
    return click.option(
        "--where",
        multiple=True,
        metavar="COLUMN=VALUE",
        callback=_conditions,
        help=f"Only {what} with this in the labels, such as split=test. Repeatable.",
    )


labels = click.option(
    "--labels",
    type=EXISTING_FILE,
    required=True,
    help="Table of id and label: SCOPe or CATH codes, or any names.",
)
model = click.option(
    "--model",
    type=EXISTING_FILE,
    show_default="the shipped one",
    help="A model from foldlex train.",
)
