"""How a run was made: its settings and versions."""

import platform
from importlib import metadata
from typing import Any

from foldlex.core.version import __version__
from foldlex.io.tables import stated_provenance
from foldlex.report.privacy import without_folders
from foldlex.report.run import Run

_LIBRARIES = ("numpy", "numba", "pyarrow", "gemmi", "kmedoids", "plotly")
# The sections of the settings, and the table that shows that each had an effect.
_SECTIONS = {
    "read": "structures",
    "codebook": "profiles",
    "search": "layout",
    "cluster": "clusters",
    "classify": "classification",
    "topology": "topology",
}
_MADE_BY = {
    "search model": (("hits", "reference_hits", "layout"), "model"),
    "codebook": (("profiles",), "codebook"),
    "topology model": (("topology",), "model"),
}


def settings(run: Run) -> dict[str, str]:
    """Those that this run's results depend on, by their dotted names."""
    used = [name for name, table in _SECTIONS.items() if run.has(table) or _searched(run, name)]
    used += ["alphabet", "segments"] * bool(run.alphabets)
    values = {"seed": run.setting("seed")} | {
        f"{section}.{key}": value
        for section in used
        for key, value in run.setting(section, {}).items()
    }
    return {key: _spelt(value) for key, value in values.items() if value not in (None, [])}


def versions(run: Run) -> dict[str, str]:
    """foldlex's and the models' as the tables record them; the libraries' as installed here."""
    tables = ("structures", "topology", *(f"{name}/evaluation" for name in run.alphabets))
    found = {"foldlex": _recorded(run, tables, "version") or __version__}
    found |= {name: _recorded(run, *where) for name, where in _MADE_BY.items()}
    found |= {"Python": platform.python_version()}
    found |= {name: metadata.version(name) for name in _LIBRARIES}
    return {name: version for name, version in found.items() if version}


def _searched(run: Run, section: str) -> bool:
    return section == "search" and (run.has("hits") or run.has("reference_hits"))


def _recorded(run: Run, tables: tuple[str, ...], key: str) -> str:
    for table in filter(run.has, tables):
        return stated_provenance(run.path(table)).get(key, "")
    return ""


def _spelt(value: Any) -> str:
    value = without_folders(value)
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
