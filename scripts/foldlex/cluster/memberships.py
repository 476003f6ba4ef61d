"""Read which cluster each id is in: from foldlex, MMseqs2, Foldseek or the user's own table."""

from typing import NamedTuple, TypeAlias

from foldlex.cluster.tables import Clustering
from foldlex.core.errors import InputError
from foldlex.io.cells import Cells, TableSource, as_heading, as_name

MemberSource: TypeAlias = "Clustering | TableSource"

COLUMNS = {
    "id": ("id", "member", "protein", "structure", "name", "accession"),
    "cluster": ("cluster", "family", "group", "label", "representative"),
    "level": ("level",),
    "representative": ("representative",),
}
ONLY_LEVEL = "cluster"


class Membership(NamedTuple):
    cluster: dict[str, str]  # By id.
    representative: dict[str, str]  # By cluster, where the table names them.


def read_memberships(source: MemberSource) -> dict[str, Membership]:
    """By level, in the table's order."""
    cells = Cells(source.members if isinstance(source, Clustering) else source)
    rows = [(number, list(map(as_name, row))) for number, row in cells]
    header = list(map(as_heading, rows[0][1])) if rows else []
    places = {
        column: next((header.index(name) for name in names if name in header), None)
        for column, names in COLUMNS.items()
    }
    if places["id"] is not None and places["cluster"] is not None:
        rows = rows[1:]
    elif len(header) == 2 and {r[0] for _, r in rows} == {r[0] for _, r in rows if r[1:] == r[:1]}:
        places = {"id": 1, "cluster": 0, "level": None, "representative": 0}
    else:
        raise InputError(
            f"{cells.name} needs a header that names the columns id and cluster (or family), or "
            "else two columns, representative and member, with each representative its own member"
        )
    levels: dict[str, Membership] = {}
    for number, row in rows:
        if any(row[len(header) :]):
            raise cells.error(number, f"{len(row)} cells, where the first row has {len(header)}")
        id_, cluster, level, representative = (
            row[place] if place is not None and place < len(row) else ""
            for place in places.values()
        )
        if not id_ or not cluster:
            raise cells.error(number, f"the {'cluster' if id_ else 'id'} is missing")
        found = levels.setdefault(level.lower() or ONLY_LEVEL, Membership({}, {}))
        if found.cluster.setdefault(id_, cluster) != cluster:
            raise cells.error(number, f"'{id_}' is in both '{found.cluster[id_]}' and '{cluster}'")
        if representative:
            found.representative[cluster] = representative
    if not levels:
        raise InputError(f"{cells.name} lists no members")
    return levels
