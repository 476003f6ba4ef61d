import numpy as np
import pyarrow as pa
import pytest

from foldlex.io.packed_tables import PackedTable, table_arrays
from foldlex.io.packs import DamagedPack, Pack, write_pack


def test_no_flipped_bit_or_lost_end_changes_what_is_read(tmp_path):
    path, arrays = tmp_path / "a.pack", {"a": np.arange(32.0).reshape(4, 8), "none": np.empty(0)}
    write_pack(path, arrays.items(), {"n": 1})
    pack, sound = Pack(path), path.read_bytes()
    assert pack.facts == {"n": 1} and all(np.array_equal(pack[n], arrays[n]) for n in arrays)
    for place in range(len(sound)):
        flipped = sound[:place] + bytes([sound[place] ^ 1 << place % 8]) + sound[place + 1 :]
        for damaged in (flipped, sound[:place]):
            path.write_bytes(damaged)
            with pytest.raises(DamagedPack):
                Pack(path).check_all()


def test_only_the_rows_in_use_are_checked(tmp_path):
    write_pack(path := tmp_path / "a.pack", [("a", np.ones((1000, 1000), np.uint8))], {})
    with path.open("r+b") as file:
        file.seek(700_500)
        file.write(b"\0")
    Pack(path).check("a", np.array([0, 900]), np.array([500, 100]))
    with pytest.raises(DamagedPack):
        Pack(path).check("a", np.array([700]), np.array([1]))


@pytest.mark.parametrize("rows", [[], [5], [299, 0, 128, 0, 127]])
def test_some_rows_of_a_table(tmp_path, rows):
    table = pa.table({"id": list(map(str, range(300))), "x": [[n] * (n % 3) for n in range(300)]})
    write_pack(tmp_path / "t.pack", table_arrays("t", table.schema, [table[:7], table[7:]]), {})
    packed, rows = PackedTable(Pack(tmp_path / "t.pack"), "t"), np.array(rows, int)
    assert packed.whole().equals(table) and packed.take(rows).equals(table.take(rows))


def test_a_pack_from_code_that_kept_other_arrays_counts_as_damaged(tmp_path):
    write_pack(tmp_path / "old.pack", [("leaks", np.zeros(3))], {})
    with pytest.raises(DamagedPack):
        Pack(tmp_path / "old.pack")["discounts"]
