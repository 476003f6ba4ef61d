import pyarrow as pa
import pytest

from foldlex.classify.novelty import chain_novelty, domains_by_query


@pytest.mark.parametrize(
    ("domains", "chain"),
    [
        (["known", "new"], "partly new"),
        (["new", "similar"], "partly new"),
        (["known", "similar"], "similar"),
        (["too short", "known", "disordered"], "known"),
        (["too short", "new", "new"], "new"),
        (["disordered"], "disordered"),
    ],
)
def test_a_chain_is_as_its_least_known_domain(domains, chain):
    assert chain_novelty(domains) == chain


def test_a_table_without_the_column_calls_nothing_new():
    labels = ["a.1", "ambiguous", "no match", "damaged"]
    table = pa.table({"query": list("aabc"), "label": labels, "level": ["fold", None, None, None]})
    found = {query: [x["novelty"] for x in rows] for query, rows in domains_by_query(table).items()}
    assert found == {"a": ["known", "similar"], "b": ["no match"], "c": ["damaged"]}
