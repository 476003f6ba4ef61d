"""Which cluster each id is in, from foldlex, MMseqs2, Foldseek or the user's own table."""

from typing import NamedTuple, TypeAlias

from foldlex.cluster.tables import Clustering
from foldlex.core.errors import InputError
from foldlex.io.sheets import Sheet, TableSource, UnknownHeader, column_name, read_sheet
from foldlex.structures.labels import one_spelling_each

MemberSource: TypeAlias = "Clustering | TableSource"

COLUMNS = {
    "id": ("member", "protein", "structure", "name", "accession"),
    "cluster": ("family", "group", "label", "representative"),
}
ONLY_LEVEL = "cluster"  # The name of the level in a table that has no levels.
_FORMS = (
    "needs a header that names the columns id and cluster (or family), or else two columns, "
    "representative and member, with each representative its own member"
)


class Membership(NamedTuple):
    """One level of a clustering."""

    cluster: dict[str, str]  # By id.
    representative: dict[str, str]  # By cluster, where the table names them.


def read_memberships(source: MemberSource) -> dict[str, Membership]:
    """Read a table of clusters, and give each of its levels by name, in the table's order."""
    table = source.members if isinstance(source, Clustering) else source
    try:
        sheet = read_sheet(table, COLUMNS, unheaded=_mmseqs_columns, check=_check_first_rows)
    except UnknownHeader as error:
        raise InputError(f"{error.table} {_FORMS}") from None
    if not sheet.titles:
        pairs = set(zip(sheet.columns["cluster"], sheet.columns["id"], strict=True))
        if not all((representative, representative) in pairs for representative, _ in pairs):
            raise InputError(f"{sheet.path} {_FORMS}")
    if not sheet.lines:
        raise InputError(f"{sheet.path} lists no members")
    return _levels(sheet)


def _mmseqs_columns(cells: list[str]) -> list[str] | None:
    return ["cluster", "id"] if len(cells) == 2 else None


def _check_first_rows(sheet: Sheet) -> None:
    if not sheet.titles and set(sheet.columns["cluster"]).isdisjoint(sheet.columns["id"]):
        raise InputError(f"{sheet.path} {_FORMS}")
    _levels(sheet)


def _levels(sheet: Sheet) -> dict[str, Membership]:
    columns, empty = sheet.columns, [""] * len(sheet.lines)
    clusters, representatives = columns["cluster"], columns.get("representative", empty)
    title = column_name(sheet.titles.get("cluster", "representative"))
    if title == "representative":
        representatives = clusters
    elif title != "cluster" and set(clusters).isdisjoint(columns["id"]):
        # These are names that were typed. Among ids, letter case would matter.
        clusters = one_spelling_each(clusters)
    rows = zip(columns["id"], clusters, columns.get("level", empty), representatives, strict=True)
    levels: dict[str, Membership] = {}
    for row, (id_, cluster, level, representative) in enumerate(rows):
        if not id_ or not cluster:
            raise sheet.error(row, f"the {'cluster' if id_ else 'id'} is missing")
        found = levels.setdefault(level.lower() or ONLY_LEVEL, Membership({}, {}))
        if found.cluster.setdefault(id_, cluster) != cluster:
            raise sheet.error(row, f"'{id_}' is in both '{found.cluster[id_]}' and '{cluster}'")
        if representative:
            found.representative[cluster] = representative
    return levels
