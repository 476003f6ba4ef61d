import os

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from foldlex.cli.commands.read import read, read_join, read_part
from foldlex.core.errors import InputError
from foldlex.domains.reading import read_structures
from foldlex.structures import cache, manifests
from foldlex.structures import files as file_reading
from foldlex.structures.listing import list_input_files
from foldlex.structures.manifests import manifest_text, split_files
from structures.samples import cif_text, example_ca, pdb_text, tar_bytes, write

CA = example_ca()[:30]
ONE, OTHER = pdb_text(CA), pdb_text(CA + 1)
DIMER = ONE + pdb_text(CA + 30, "B")
CONTENTS = [ONE, OTHER, DIMER, cif_text(ONE), "", pdb_text(CA / 10)]
NAMES = ["x.pdb", "x.cif", "a/x.pdb", "b/x.pdb", "x_A.pdb", "y.pdb", "y.mmtf"]
PACKED = [(name, content) for content in CONTENTS for name in ("x.pdb", "c/z.pdb")]


def run(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def tables(path):
    return pq.read_table(path), pq.read_table(path.with_suffix(".skipped.parquet"))


@pytest.fixture
def opened(monkeypatch):
    """The names of the structures that were parsed."""
    names, parse = [], file_reading.chains_from_bytes
    monkeypatch.setattr(
        file_reading,
        "chains_from_bytes",
        lambda *given: names.append(given[1].name) or parse(*given),
    )
    return names


@pytest.mark.parametrize("count", [1, 3, 8])
@pytest.mark.parametrize("cut", [None, 15_000])
@pytest.mark.parametrize(
    "exclude", [(), ("--exclude", "b,c/*,all.tar/x_B"), ("--exclude", "*.tar")]
)
def test_joined_parts_equal_one_reading(tmp_path, monkeypatch, opened, count, cut, exclude):
    monkeypatch.setattr(manifests, "BYTES_PER_SHARE", 5000)
    for number, name in enumerate(NAMES):
        write(tmp_path / "in" / name, CONTENTS[number % len(CONTENTS)])
    write(tmp_path / "in/all.tar", tar_bytes(PACKED, "w")[:cut])
    write(tmp_path / "in/more.tgz", tar_bytes([*PACKED[:4], ("w.pdb", DIMER)]))
    read_structures(tmp_path / "in/a").write(tmp_path / "t.parquet")
    inputs = [tmp_path / "t.parquet", tmp_path / "in"]
    domains = write(tmp_path / "d.csv", "structure,range\nw,A:3-20\nnone,1-5\n")
    options = [*exclude, "--chains", "A", "--domains", domains]
    run(read, *inputs, "-o", tmp_path / "whole.parquet", *options)

    files = list_input_files(inputs)
    paths = [tmp_path / f"{number}.npz" for number in range(count)]
    for path, listed in zip(paths, split_files(files, count), strict=True):
        run(read_part, write(tmp_path / "m", manifest_text(listed)), "-o", path, *exclude)
    opened.clear()
    manifest = write(tmp_path / "m", manifest_text(files))
    run(read_join, manifest, *paths[::-1], "-o", tmp_path / "joined.parquet", *options)
    assert not opened
    assert tables(tmp_path / "joined.parquet") == tables(tmp_path / "whole.parquet")

    damaged = bytearray(paths[0].read_bytes())
    damaged[len(damaged) // 2] ^= 1
    paths[0].write_bytes(damaged)
    run(read_join, manifest, *paths[:2], "-o", tmp_path / "mended.parquet", *options)
    assert tables(tmp_path / "mended.parquet") == tables(tmp_path / "whole.parquet")


def test_a_new_file_changes_one_part(tmp_path):
    for number in range(40):
        write(tmp_path / f"{number}.pdb", "")
    before = split_files(list_input_files(tmp_path), 4)
    write(tmp_path / "20a.pdb", "")
    after = split_files(list_input_files(tmp_path), 4)
    assert sum(old != new for old, new in zip(before, after, strict=True)) == 1
    assert all(after)


@settings(max_examples=12)
@given(
    st.lists(
        st.dictionaries(st.sampled_from(NAMES), st.sampled_from([*CONTENTS, None])), max_size=4
    )
)
def test_a_cached_reading_equals_a_fresh_one(tmp_path_factory, rounds):
    folder = tmp_path_factory.mktemp("cached")
    write(folder / "in/kept.pdb", ONE)
    for changes in rounds:
        for name, content in changes.items():
            path = write(folder / "in" / name, content or "")
            if content is None:
                path.unlink()
        cached = read_structures(folder / "in", cache=folder / "cache.npz")
        assert cached == read_structures(folder / "in")


def test_only_what_changed_is_read_again(tmp_path, opened, monkeypatch):
    def names_read(**options):
        opened.clear()
        read_structures(tmp_path / "in", cache=tmp_path / "cache.npz", **options)
        return opened

    first = write(tmp_path / "in/a.pdb", ONE)
    write(tmp_path / "in/b.pdb", DIMER)
    assert names_read() == ["a", "b"]
    assert names_read(chains="B", plddt="yes") == []
    status = first.stat()
    write(first, OTHER)  # Of the same size, and given the same date.
    os.utime(first, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert names_read() == ["a"]
    assert names_read(exclude="a") == ["b"]
    assert names_read() == ["a", "b"]
    monkeypatch.setattr(cache, "READER_VERSION", cache.READER_VERSION + 1)
    assert names_read() == ["a", "b"]


def test_a_cache_never_replaces_another_file(tmp_path):
    structure = write(tmp_path / "a.pdb", ONE)
    np.savez(tmp_path / "mine.npz", values=CA)
    for path in (structure, tmp_path / "mine.npz"):
        before = path.read_bytes()
        with pytest.raises(InputError):
            read_structures(structure, cache=path)
        assert path.read_bytes() == before
