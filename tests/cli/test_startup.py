"""Compiled kernels in a cache that is shared, damaged, out of date or hard to find."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from foldlex import caches

CALLEE = "import numba\n@numba.njit(cache=True)\ndef inner(x):\n    return x + {}\n"
CALLER = """
import numba, sys
from foldlex.cli.startup import start_numba
from callee import inner
@numba.njit(cache=True)
def outer(x):
    return inner(x)
start_numba()
print(*(outer(eval(word)) for word in sys.argv[1:]), sum(outer.stats.cache_hits.values()))
"""


def test_the_cache_outlasts_rivals_upgrades_and_damage(tmp_path):
    def start(*values):
        command = [sys.executable, "-B", "caller.py", *values]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE)

    def printed(process):
        return process.communicate()[0].decode().split()

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert list(map(printed, [start("1"), start("1.5")])) == [["2", "0"], ["2.5", "0"]]
    assert len(list(tmp_path.glob("cache/*/caller.*.nbc"))) == 2
    *values, hits = printed(start("1", "1.5"))
    assert values == ["2", "2.5"] and hits != "0"

    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    for path in tmp_path.glob("cache/*/callee.*"):
        path.write_bytes(path.read_bytes()[:40])
    assert printed(start("1", "1.5")) == ["3", "3.5", "0"]


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """A home and a package folder that even root cannot write to, since they lie in a file."""
    (tmp_path / "file").touch()
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "file")})
    monkeypatch.setattr(caches, "__file__", str(tmp_path / "file" / "caches.py"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.delitem(sys.modules, "numba", raising=False)
    return tmp_path / f"foldlex-cache-{os.getuid()}"


def test_without_a_home_the_caches_share_a_lasting_private_folder(homeless):
    caches.provide_kernel_cache()
    caches.provide_user_cache()
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "MPLCONFIGDIR"):
        assert Path(os.environ[name]).is_relative_to(homeless)
    assert homeless.stat().st_mode & 0o777 == 0o700


def test_a_folder_that_others_can_write_is_not_trusted_with_code(homeless):
    homeless.mkdir()
    homeless.chmod(0o777)
    caches.provide_kernel_cache()
    assert not Path(os.environ["NUMBA_CACHE_DIR"]).is_relative_to(homeless)
