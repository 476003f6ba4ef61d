"""The manual names all that a user meets, and its links lead somewhere."""

import importlib
import re
from pathlib import Path

import pytest

import foldlex
from foldlex.cli import cli
from foldlex.io.tables import TableKind

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md"), *ROOT.glob("resources/*/*.md")])
LINK = re.compile(r"\[([^\]]*)\]\((?!\w+:)([^)#]*)#?([^)]*)\)")  # Text, relative path, anchor.


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def sections(page):
    """The text from each heading to the next, by its anchor as GitHub spells it."""
    _, *parts = re.split(r"(?m)^#+ (.*)$", prose(page))
    anchors = (re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in parts[::2])
    return dict(zip(anchors, parts[1::2], strict=True))


def quoted(text):
    return set(re.findall(r"`([^`]+)`", text))


def reference_rows(anchor):
    lines = sections(DOCS / "reference.md")[anchor].splitlines()
    return [line.split("|")[1:-1] for line in lines if line.startswith(("| [", "| `"))]


def listed(anchor):
    return sorted(name for first, _ in reference_rows(anchor) for name in quoted(first))


def table_kinds():
    """Those that a module defines, alone or in a dict."""
    package, kinds = Path(foldlex.__file__).parent, {}
    for path in package.rglob("*.py"):
        if re.search(r"TableKind\(|^[A-Z_]+ = replace\(", path.read_text("utf-8"), re.M):
            name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
            for value in vars(importlib.import_module(name)).values():
                values = value.values() if isinstance(value, dict) else [value]
                kinds |= {kind.name: kind for kind in values if isinstance(kind, TableKind)}
    return kinds


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for _, path, anchor in LINK.findall(prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in sections(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for _, path, _ in LINK.findall(prose(ROOT / "README.md"))}
    assert set(DOCS.glob("*.md")) <= linked


def test_every_command_is_listed_once():
    assert listed("commands") == sorted(n for n, c in cli.commands.items() if not c.hidden)


def test_every_python_name_is_listed_once():
    assert listed("python") == sorted(foldlex.__all__)


def test_every_column_is_listed_and_is_in_the_section_that_explains_it():
    kinds, columns_of = table_kinds(), {}
    for first, _, columns in reference_rows("tables"):
        ((names, page, anchor),) = LINK.findall(first)
        assert quoted(columns) <= quoted(sections(DOCS / page)[anchor]), names
        columns_of |= dict.fromkeys(names.split(", "), quoted(columns))
    assert set(columns_of) - {"selection", "inputs"} == set(kinds)  # Those two are only text.
    for name, kind in kinds.items():
        assert set(kind.schema.names) <= columns_of[name], name


def test_every_setting_has_a_comment():
    lines = (ROOT / "config/config.yaml").read_text("utf-8").splitlines()
    settings = [line for line in lines if re.match(r" *\w+: ", line)]
    assert settings
    assert not [line for line in settings if " # " not in line]
