"""Compiled kernels in a cache that is shared, damaged or out of date."""

import os
import subprocess
import sys

CALLEE = """
from foldlex.accel.compiling import compiled
@compiled()
def inner(x):
    return x + {}
"""
CALLER = """
import sys
from callee import compiled, inner
@compiled()
def outer(x):
    return inner(x)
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
    os.utime(tmp_path / "callee.py", (0, 0))  # An installer may keep a file's date.
    for path in tmp_path.glob("cache/*/callee.*"):
        path.write_bytes(path.read_bytes()[:40])
    assert printed(start("1", "1.5")) == ["3", "3.5", "0"]


def test_no_kernel_is_left_to_numbas_own_cache(repository):
    sources = (repository / "scripts").rglob("*.py")
    assert [path.name for path in sources if "@njit(cache" in path.read_text()] == []
