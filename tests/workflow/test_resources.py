from foldlex.workflow.resources import TABLE_BYTES_PER_DOMAIN, Sizes, need_of, refined, shards_for


def need(rule, structures):
    return need_of(rule, Sizes(structures, *shards_for(structures)))


def test_needs_follow_the_input_and_the_attempt():
    small, large = need("cluster", 100), need("cluster", 10**6)
    assert small.is_small and not large.is_small and small.threads < large.threads
    assert small.mem_mb(1, 1) < large.mem_mb(1, 1) and small.runtime(1, 1) < large.runtime(1, 1)
    assert small.mem_mb(1, attempt=3) > 3.9 * small.mem_mb(1, attempt=1)
    assert need("count", 10**7).mem_mb(1, 1) < 2 * need("count", 10**5).mem_mb(1, 1)


def test_the_table_of_structures_corrects_the_guess(tmp_path):
    table, guess = tmp_path / "structures.parquet", Sizes(2, 1, 1, is_certain=False)
    assert refined(guess, table).structures > 10_000  # One id may stand for a whole set.
    table.write_bytes(bytes(TABLE_BYTES_PER_DOMAIN * 100))
    assert refined(guess, table).structures == 100
