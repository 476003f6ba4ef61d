from types import SimpleNamespace

from foldlex.workflow.resources import Resources
from foldlex.workflow.sizing import TABLE_BYTES_A_DOMAIN, Sizes, shards_for


def asked(structures, table, rule, attempt=1):
    resources = Resources(Sizes(structures, *shards_for(structures), 0, 0), table, False)
    threads = resources.threads(rule)(None)
    amounts = [amount(None, threads, attempt) for amount in resources.of(rule).values()]
    one = SimpleNamespace(name=rule, has_wildcards=lambda: rule == "count")
    return threads, *amounts, bool(resources.small_rules([one]))


def test_needs_follow_the_input_and_the_attempt(tmp_path):
    table = tmp_path / "structures.parquet"
    *small, small_is_local = asked(100, table, "cluster")
    *large, large_is_local = asked(10**6, table, "cluster")
    assert small_is_local and not large_is_local
    assert all(a < b for a, b in zip(small, large, strict=True))
    assert asked(100, table, "cluster", attempt=3)[1] > 3.9 * small[1]
    assert asked(10**7, table, "count")[1] < 2 * asked(10**5, table, "count")[1]

    with table.open("wb") as file:
        file.truncate(TABLE_BYTES_A_DOMAIN * 10_000)
    assert asked(100, table, "cluster")[:3] == asked(10_000, tmp_path / "none", "cluster")[:3]
