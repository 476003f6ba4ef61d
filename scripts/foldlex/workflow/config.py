"""Turn Snakemake's config into checked settings, and those into options and settings.yaml."""

import difflib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from foldlex.cluster.settings import ClusterSettings
from foldlex.core.errors import InputError
from foldlex.core.settings import Setting, declared
from foldlex.core.version import __version__
from foldlex.evaluate.sweep.settings import SweepSettings
from foldlex.structures.download.settings import named_set
from foldlex.workflow import workflow_root
from foldlex.workflow.settings import (
    INPUT_KEYS,
    PATH_KEYS,
    SECTIONS,
    SETTINGS,
    as_list,
    keys_of,
    paths_of,
)

# Every setting by its key, in plain types: lists for tuples, and text for paths.
Config: TypeAlias = dict[str, Any]

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TEXT_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # It reads every scalar as text.


def load_config(given: Mapping[str, Any], typed: Mapping[str, Any] | None = None) -> Config:
    """Every setting, checked, with absolute input paths. `given` is not changed.

    `typed` holds the text of values as the user wrote them, from `typed_text`. In the result,
    ``example`` says whether the inputs are the example's.
    """
    values, typed = dict(_flattened(given)), typed or {}
    base = Path(typed.get("relative_to") or values.get("relative_to") or ".").absolute()
    config = {}
    for key, declaration in SETTINGS.items():
        try:
            value = values.get(key, declaration.default)
            config[key] = _converted(declaration, value, typed.get(key), base)
            declaration.check(config[key])
        except InputError as error:
            raise InputError(f"setting {key}: {error}") from None

    if any(config[key] for key in INPUT_KEYS):
        config["example"] = False
    elif not config["example"]:
        raise InputError(f"no input is named; give one of {', '.join(INPUT_KEYS)}")
    elif (blank := [key for key in INPUT_KEYS if key in values]) and "example" not in values:
        raise InputError(f"setting {blank[0]} is empty")  # As from --config structures=$UNSET.
    else:
        config |= _example_inputs()
    _check_combinations(config)

    config["reference"] = _reference(config["reference"], base)
    for key in PATH_KEYS:
        # Not resolved: a link keeps its own name, which may be the structure's id.
        if paths := [str(base / Path(path).expanduser()) for path in paths_of(config, key)]:
            config[key] = paths if SETTINGS[key].many else paths[0]
    config["results"] = str(Path(config["relative_to"], Path(config["results"]).expanduser()))
    return config


def typed_text(given: Mapping[str, Any], sources: Any) -> dict[str, Any]:
    """By key, the text that the user wrote in --config or a --configfile for a `given` value.

    Snakemake has by then read the folder 1.10 as 1.1, 007 as 7 and the chain NO as false.
    `sources` is its ``workflow.config_settings``.
    """
    texts: dict[str, Any] = {}
    for path in sources.configfiles:
        with suppress(yaml.YAMLError, InputError):  # JSON, or a host's file, may not be ours.
            texts |= _flattened(yaml.load(path.read_bytes(), _TEXT_LOADER), strict=False)
    parsed = dict(_flattened(sources.overwrite_config, strict=False))
    # A file's text values were read rightly. Only on the command line can they be mangled.
    texts = {key: text for key, text in texts.items() if not isinstance(parsed.get(key), str)}
    for key, _ in _flattened(sources.config, strict=False):
        texts.pop(key, None)
    for entry in sources.config_args:
        key, _, text = entry.partition("=")
        if key in SETTINGS:
            texts[key] = _unquoted(text)
    # A host may give a module other values. They are compared as text, for the name "nan".
    same = [
        key
        for key, value in _flattened(given, strict=False)
        if repr(value) == repr(parsed.get(key))
    ]
    return {key: texts[key] for key in same if key in texts}


def command_options(options: Mapping[str, Any]) -> list[str]:
    """Command-line options for these values, by the names of their settings.

    >>> command_options({"sample_size": 5, "exclude": ["a", "-b"], "matrix": True, "all": False})
    ['--sample-size=5', '--exclude=a', '--exclude=-b', '--matrix']
    """
    words = []
    for name, values in options.items():
        flag = f"--{name.replace('_', '-')}"
        for value in as_list(values):
            if value is not False:
                words.append(flag if value is True else f"{flag}={value}")
    return words


def settings_text(config: Config) -> str:
    """The text of settings.yaml, which --configfile takes for a run into any folder."""
    nested: dict[str, Any] = {}
    for key, value in config.items():
        section, _, name = key.rpartition(".")
        if section:
            nested.setdefault(section, {})[name] = value
        elif key not in ("example", "results", "relative_to"):
            nested[key] = value
    return f"# foldlex {__version__}\n{yaml.safe_dump(nested, sort_keys=False, allow_unicode=True)}"


def read_settings(path: Path) -> Config:
    """The values in a settings.yaml, by key."""
    return dict(_flattened(yaml.safe_load(path.read_bytes())))


def _flattened(nested: Any, strict: bool = True) -> Iterator[tuple[str, Any]]:
    """Each setting's key and value. Anything else is an error if `strict`, or else passed over."""
    for name, value in nested.items() if isinstance(nested, Mapping) else ():
        if not name or name not in SECTIONS:
            entries = {str(name): value}
        elif value is None or isinstance(value, Mapping):
            entries = {f"{name}.{inner}": item for inner, item in (value or {}).items()}
        elif strict:
            raise InputError(f"setting {name} is a section, with the keys {_names_in(name)}")
        else:
            continue
        for key, item in entries.items():
            if key in SETTINGS:
                yield key, item
            elif strict:
                raise InputError(f"unknown setting {key}; {_advice(key)}")


def _names_in(section: str) -> str:
    return ", ".join(SETTINGS[key].name for key in keys_of(section))


def _advice(key: str) -> str:
    section, _, name = key.rpartition(".")
    if section not in SECTIONS:
        section = ""
    for other in SECTIONS:
        if not section and f"{other}.{name}" in SETTINGS:
            return f"it belongs in the section {other}, as in --config '{other}={{{name}: ...}}'"
    names = [SETTINGS[known].name for known in keys_of(section)]
    if not section:
        names += filter(None, SECTIONS)
    close = difflib.get_close_matches(name.lower(), names, 1)
    return f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(names)}"


def _unquoted(text: str) -> str:
    """Quotes around the whole of a value are not part of it."""
    if len(text) > 1 and text[0] == text[-1] in "'\"" and text[0] not in text[1:-1]:
        return text[1:-1]
    return text


def _converted(declaration: Setting, value: Any, typed: Any, base: Path) -> Any:
    """`value` in its setting's type. Where that is text or a path, what was `typed` counts."""

    def names_a_file(text: Any) -> bool:
        return declaration.kind is Path and isinstance(text, str) and os.path.lexists(base / text)

    if value is not None and typed and declaration.kind in (str, Path):
        is_typed_list = declaration.many and isinstance(value, list) and isinstance(typed, str)
        if not is_typed_list or names_a_file(typed):
            value = typed
    is_unset = value in (None, "") or (value == "null" and not names_a_file(value))
    if declaration.many:
        return [] if is_unset else [_scalar(declaration, v) for v in as_list(value) if v != ""]
    if is_unset and declaration.optional:
        return None
    return _scalar(declaration, value)


def _scalar(declaration: Setting, value: Any) -> Any:
    """One value in its setting's type. A number that will not convert is left for `check`."""
    kind, word = declaration.kind, str(value).lower()
    if value in (None, ""):
        raise InputError("it needs a value")
    if kind is bool:
        if word not in _BOOLEANS:
            raise InputError(f"it must be true or false, not {value!r}")
        return _BOOLEANS[word]
    if declaration.choices:
        return {"true": "yes", "false": "no"}.get(word, word)
    if kind in (int, float):
        with suppress(ValueError):
            if kind is int and word.isdecimal():
                return int(word)
            number = float(word)
            return int(number) if kind is int and number.is_integer() else number
        return word
    if isinstance(value, str | os.PathLike) or type(value) is int:
        return str(value)
    raise InputError(f"it must be text, not {value!r}; put it in quotes")


def _reference(given: list[str], base: Path) -> list[str]:
    """The name of one set, or else absolute paths."""
    names = [name for text in given if (name := named_set(text, base))]
    if names and len(given) > 1:
        raise InputError(f"setting reference: {names[0]} cannot be joined with other references")
    return names or [str(base / Path(path).expanduser()) for path in given]


def _example_inputs() -> Config:
    root = workflow_root()
    example = read_settings(root / "config" / "example.yaml")
    paths = {key: [str(root / path) for path in as_list(given)] for key, given in example.items()}
    return {key: found if SETTINGS[key].many else found[0] for key, found in paths.items()}


def _check_combinations(config: Config) -> None:
    """Raise `InputError` for values that are each allowed, but not together."""
    for section, classes in SECTIONS.items():
        # The cluster section serves two rules, and a sweep is checked only when it is asked for.
        for kind in set(classes) - {ClusterSettings, SweepSettings} if section else ():
            values = {
                name: config.get(f"{section}.{name}", config["seed"]) for name in declared(kind)
            }
            try:
                kind(**values)
            except InputError as error:
                raise InputError(f"settings of {section}: {error}") from None
    for key in keys_of("codebook") if config["codebook.reuse"] else ():
        if key != "codebook.reuse" and config[key] != SETTINGS[key].default:
            raise InputError(f"a reused codebook is kept as it is, so {key} cannot apply")
    for key in ("train.where", "sweep.where"):
        if not all("=" in condition for condition in config[key]):
            raise InputError(f"setting {key}: each condition is COLUMN=VALUE")
    if not config["segments.features"]:
        raise InputError("setting segments.features is empty")
    if bool(config["positives"]) != bool(config["negatives"]):
        raise InputError("an alphabet needs both settings, positives and negatives")
    if config["annotated"] and config["uniprot_query"]:
        raise InputError("give one of the settings annotated and uniprot_query, not both")
    if not any(config[key] for key in set(INPUT_KEYS) - {"reference", "labels", "metadata"}):
        raise InputError("nothing can be made from these inputs alone; name structures too")
