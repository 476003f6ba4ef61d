"""Declare a setting once: its type, default, limits and meaning.

A stage lists its settings as the fields of a `Settings` class. The command line's options and the
workflow's config are derived from those fields, and every interface checks a value by building
the class. No numerical library is imported, so that ``--help`` and the Snakefile stay quick.
"""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from foldlex.core.errors import InputError


def setting(
    default: Any,
    help: str,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    unset: str | None = None,
) -> Any:
    """A field of a `Settings` class. `unset` says in words what a default of None stands for."""
    metadata = {"help": help, "minimum": minimum, "maximum": maximum, "unset": unset}
    return field(default=default, metadata=metadata)


class Setting(NamedTuple):
    """One declared setting, as `declared` reads it from its field."""

    name: str
    default: Any
    kind: type  # Of one value: bool, int, float, str or Path.
    choices: tuple[str, ...]  # From a Literal; empty if any value of the kind will do.
    optional: bool  # Whether it may be None.
    many: bool  # Whether it is a tuple of values.
    help: str
    minimum: float | None
    maximum: float | None
    unset: str | None

    def check(self, value: Any) -> None:
        """Raise `InputError` unless `value` is among the choices, or a number within the limits."""
        if value is None and self.optional:
            return
        for item in value if self.many else [value]:
            if self.choices and item not in self.choices:
                choices = ", ".join(self.choices)
                raise InputError(f"{self.name} must be one of {choices}, not {item!r}")
            if self.kind in (int, float) and not self._admits(item):
                raise InputError(f"{self.name} must be {self._allowed_numbers()}, not {item!r}")

    def _admits(self, number: Any) -> bool:
        if not isinstance(number, Integral if self.kind is int else Real):
            return False
        low = float("-inf") if self.minimum is None else self.minimum
        high = float("inf") if self.maximum is None else self.maximum
        return low <= float(number) <= high

    def _allowed_numbers(self) -> str:
        noun = "a whole number" if self.kind is int else "a number"
        if self.minimum is None:
            return noun
        if self.maximum is None:
            return f"{noun}, {self.minimum:,} or more"
        return f"{noun} from {self.minimum:,} to {self.maximum:,}"


@dataclass(frozen=True)
class Settings:
    """The base of each stage's settings. Building one raises `InputError` for a bad value."""

    def __post_init__(self) -> None:
        for declaration in declared(type(self)).values():
            declaration.check(getattr(self, declaration.name))


def declared(settings: type[Settings]) -> dict[str, Setting]:
    """The fields of a class that were made by `setting`, by name and in order."""
    annotations = get_type_hints(settings)
    return {
        each.name: _described(each.name, each.default, annotations[each.name], dict(each.metadata))
        for each in fields(settings)
        if each.metadata
    }


def _described(name: str, default: Any, kind: Any, metadata: dict[str, Any]) -> Setting:
    optional = get_origin(kind) in (Union, UnionType) and NoneType in get_args(kind)
    if optional:
        kind = get_args(kind)[0]
    many = get_origin(kind) is tuple
    if many:
        kind = get_args(kind)[0]
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    return Setting(name, default, str if choices else kind, choices, optional, many, **metadata)
