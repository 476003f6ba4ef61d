import resource
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from foldlex.io.packs import DamagedPack, Pack, PackedTable, table_arrays, write_pack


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


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_a_closed_or_dropped_pack_frees_its_mapping_and_descriptor(tmp_path):
    def held():
        descriptors = [fd for fd in Path("/proc/self/fd").iterdir() if fd.resolve() == path]
        return Path("/proc/self/maps").read_text().count(str(path)), len(descriptors)

    write_pack(path := tmp_path / "a.pack", [("a", np.arange(3))], {})
    dropped = Pack(path)
    with Pack(path) as closed:
        array = closed["a"]
    assert held() == (2, 2) and array.tolist() == [0, 1, 2]
    del dropped, array
    assert held() == (0, 0)


def test_more_packs_may_be_open_than_the_soft_limit_on_files(tmp_path):
    write_pack(path := tmp_path / "a.pack", [("a", np.arange(3))], {})
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert sum(pack["a"][1] for pack in [Pack(path) for _ in range(400)]) == 400
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
