import os
import sys
from pathlib import Path

import pytest

from foldlex.core import caches


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """A home and a package folder that even root cannot write to, since they lie in a file."""
    (tmp_path / "file").touch()
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "file")})
    monkeypatch.setattr(caches, "__file__", str(tmp_path / "file" / "core/caches.py"))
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
