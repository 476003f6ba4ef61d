import errno
import os
import signal
import subprocess
import sys

import pytest

from foldlex.io import atomic
from foldlex.io.atomic import atomic_path

KILLED = """
import os, pathlib, signal, sys
from foldlex.io.atomic import atomic_path
with atomic_path(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
WITHOUT_ROOM = """
import resource
from foldlex.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
main()
"""


def test_a_killed_writer_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a").write_text("whole")
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert (tmp_path / "a").read_text() == "whole"


def test_writing_through_a_link_updates_its_target_and_keeps_permissions(tmp_path):
    target, link = tmp_path / "store" / "table", tmp_path / "link"
    target.parent.mkdir()
    target.write_text("earlier")
    target.chmod(0o440)
    link.symlink_to("store/table")
    with atomic_path(link) as partial:
        assert partial.stat().st_mode & 0o077 == 0
        partial.write_text("later")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("later", 0o440)


def test_checking_a_path_creates_nothing(tmp_path):
    atomic.check_writable(tmp_path / "new" / "folder" / "table")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError):
        atomic.check_writable(tmp_path / "file" / "table")


def test_a_partial_file_is_removed_only_when_old(tmp_path):
    old, new = (tmp_path / f".foldlex-00000000-{pid}-{'0' * 16}.partial" for pid in (1, 2))
    mine = tmp_path / ".notes.partial"
    for path in (old, new, mine):
        path.touch()
    for path in (old, mine):
        os.utime(path, (0, 0))
    with atomic_path(tmp_path / "table") as partial:
        partial.touch()
    assert set(tmp_path.iterdir()) == {new, mine, tmp_path / "table"}


def test_a_full_disk_is_named_with_the_file_that_met_it(tmp_path):
    with (
        pytest.raises(atomic.NoRoomError, match="inner: the disk is full"),
        atomic_path(tmp_path / "outer"),
        atomic_path(tmp_path / "inner"),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("name", ["out.parquet", "out.tsv"])
def test_a_command_without_room_keeps_the_earlier_table(tmp_path, example_folder, name):
    (tmp_path / name).write_text("earlier")
    words = ["read", example_folder / "files", "-o", tmp_path / name, "--threads=1"]
    result = subprocess.run(
        [sys.executable, "-B", "-c", WITHOUT_ROOM, *words],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 2
    assert f"cannot write {tmp_path / name}" in result.stderr
    assert (tmp_path / name).read_text() == "earlier"
    assert not list(tmp_path.glob("*.partial"))
