"""Compiled kernels in a cache that is shared, damaged or out of date."""

import os
import re
import subprocess
import sys

import pytest

CALLEE = """
from foldlex.accel.compiling import compiled
from constants import FACTOR
@compiled()
def inner(x):
    return FACTOR * x + {}
"""
CALLER = """
import sys
from callee import compiled, inner
@compiled()
def outer(x):
    return inner(x)
print(*(outer(eval(word)) for word in sys.argv[1:]), sum(outer.stats.cache_hits.values()))
"""
# A later numba that has renamed one of the private parts.
OTHER_NUMBA = """
from numba.core import caching, serialize
import foldlex.accel.compiling
from numba.core.registry import cpu_target
cpu_target.target_context.refresh()
del serialize.dumps
"""


@pytest.fixture
def start(tmp_path):
    """Starts the caller, which prints its results and then how many kernels it loaded."""
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "constants.py").write_text("FACTOR = 1")
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def started(*values):
        command = [sys.executable, "-B", "caller.py", *values]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE)

    return started


def printed(process):
    return process.communicate()[0].decode().split()


def test_the_cache_outlasts_rivals_damage_and_upgrades(start, tmp_path):
    assert list(map(printed, [start("1"), start("1.5")])) == [["2", "0"], ["2.5", "0"]]
    assert printed(start("1", "1.5")) == ["2", "2.5", "2"]

    for path in tmp_path.glob("cache/*/*"):
        path.write_bytes(path.read_bytes()[:40])
    assert printed(start("1")) == ["2", "0"]

    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    os.utime(tmp_path / "callee.py", (0, 0))  # An installer may keep a file's date.
    assert printed(start("1")) == ["3", "0"]

    (tmp_path / "constants.py").write_text("FACTOR = 10")
    assert printed(start("1")) == ["12", "0"]


def test_without_its_private_parts_numba_caches_by_itself(start, tmp_path):
    (tmp_path / "caller.py").write_text(OTHER_NUMBA + CALLER)
    assert [printed(start("1")) for _ in range(2)] == [["2", "0"], ["2", "1"]]
    assert list(tmp_path.glob("cache/*/caller.*.nbi"))  # Only numba's own cache has an index.
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert printed(start("1")) == ["3", "0"]


def test_only_accel_imports_numba(repository):
    package = repository / "scripts" / "foldlex"
    imports = re.compile(r"^\s*(from|import) (numba|llvmlite)", re.MULTILINE)
    users = {path.parent for path in package.rglob("*.py") if imports.search(path.read_text())}
    assert users == {package / "accel"}
