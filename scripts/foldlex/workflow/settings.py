"""Overlay the user's settings on the defaults, and check them before any job starts."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from foldlex.core.errors import InputError
from foldlex.lff.settings import DEFAULTS, CodebookSettings
from foldlex.search.settings import SearchSettings

Config = dict[str, Any]


def load_settings(given: Mapping[str, Any], root: Path) -> Config:
    """Every setting, with absolute input paths; ``example`` says whether they are the example's."""
    defaults, schema, example = (_read(root, name) for name in ("config", "schema", "example"))
    config = _overlay(defaults, given, schema, "")
    for error in jsonschema.Draft202012Validator(schema).iter_errors(config):
        raise InputError(f"setting {'.'.join(map(str, error.path))}: {error.message}")
    _check_codebook(config)
    SearchSettings(**{key: value for key, value in config["search"].items() if key != "model"})

    rules = schema["properties"].items()
    inputs = [key for key, rule in rules if _path_format(rule) or rule.get("input")]
    named = any(config[key] for key in inputs)
    if not named and not config["example"]:
        raise InputError(f"no input is named; give one of {', '.join(inputs)}")
    blank = [key for key in inputs if key in given]  # As from --config structures=$UNSET.
    if not named and blank and "example" not in given:
        raise InputError(f"setting {blank[0]} is empty")
    config["example"] = not named
    base = Path(config["relative_to"]).absolute()
    if config["example"]:
        example = _overlay(dict.fromkeys(inputs), example, schema, "")
        config.update(_with_absolute_paths(example, schema, root, ""))
    return _with_absolute_paths(config, schema, base, "")


def named_paths(config: Config, root: Path) -> dict[str, list[Path]]:
    """Every file and folder that the settings tell a job to read, by its setting."""
    paths: dict[str, list[Path]] = {}
    pending = [("", config, _read(root, "schema"))]
    for name, value, rule in pending:
        if isinstance(value, dict):
            pending += [(f"{name}.{key}", value[key], rule["properties"][key]) for key in value]
        elif value and _path_format(rule):
            paths[name[1:]] = list(map(Path, as_list(value)))
    return paths


def _read(root: Path, name: str) -> Config:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load((root / "config" / f"{name}.yaml").read_bytes(), loader)


def as_list(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _overlay(defaults: Config, given: Any, schema: Config, prefix: str) -> Config:
    if not isinstance(given, Mapping):
        raise InputError(f"setting {prefix[:-1]} is a section, with the keys {', '.join(defaults)}")
    config = dict(defaults)
    for key, value in given.items():
        if key not in defaults:
            raise InputError(f"unknown setting {prefix}{key}; {_advice(str(key), defaults)}")
        rule = schema["properties"][key]
        if isinstance(defaults[key], dict):
            section = {} if value is None else value
            config[key] = _overlay(defaults[key], section, rule, f"{prefix}{key}.")
        else:
            config[key] = _typed(value, rule)
    return config


def _advice(key: str, defaults: Config) -> str:
    for name, section in defaults.items():
        if isinstance(section, dict) and key in section:
            return f"it belongs in the section {name}, as in --config '{name}={{{key}: ...}}'"
    close = difflib.get_close_matches(key.lower(), defaults, 1)
    return f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(defaults)}"


def _typed(value: Any, rule: Config) -> Any:
    """Snakemake's --config gives nested numbers as text, and a folder named 2024 as a number."""
    types = as_list(rule.get("type"))
    if value is None or (value in ("null", "") and "null" in types):
        return None
    if "array" in types:
        return [_typed(item, rule["items"]) for item in as_list(value) if item != ""]
    if "string" in types:
        return str(value) if type(value) in (int, float) else value
    if isinstance(value, str):
        with suppress(yaml.YAMLError):
            value = yaml.safe_load(value.lower())
    return int(value) if "integer" in types and type(value) is float and value % 1 == 0 else value


def _check_codebook(config: Config) -> None:
    values = {key: value for key, value in config["codebook"].items() if key != "reuse"}
    try:
        settings = CodebookSettings(**values, seed=config["seed"])
    except InputError as error:
        raise InputError(f"settings of codebook: {error}") from None
    changed = [key for key in values if getattr(settings, key) != getattr(DEFAULTS, key)]
    if changed and config["codebook"]["reuse"]:
        raise InputError(
            f"a reused codebook is kept as it is, so codebook.{changed[0]} cannot apply"
        )


def _path_format(rule: Config) -> str | None:
    return rule.get("items", rule).get("format")


def _with_absolute_paths(value: Any, rule: Config, base: Path, name: str) -> Any:
    if isinstance(value, dict):
        return {
            key: _with_absolute_paths(item, rule["properties"][key], base, f"{name}.{key}")
            for key, item in value.items()
        }
    if not value or not _path_format(rule):
        return value
    if isinstance(value, list):
        return [_with_absolute_paths(item, rule, base, name) for item in value]
    path = base / Path(value).expanduser()  # A link keeps its name, which may be the id.
    if not path.exists():
        raise InputError(f"setting {name[1:]}: {path} does not exist")
    if _path_format(rule) == "file" and not path.is_file():
        raise InputError(f"setting {name[1:]}: {path} is not a file")
    return str(path)
