import subprocess

import pytest

from foldlex import search_structures
from foldlex.accel.compiling import is_compiled
from foldlex.align.smith_waterman import align_all
from foldlex.search import first_run


def test_what_is_compiled_ahead_is_what_a_search_calls(chain, as_frame):
    search_structures(as_frame(a=chain("1ubi_A")), threads=1)
    assert is_compiled(align_all)
    known = list(align_all.signatures)
    first_run._compile_the_aligner()
    assert align_all.signatures == known


def test_the_helper_does_not_outlive_a_search_that_fails(monkeypatch):
    helpers, start = [], subprocess.Popen

    def recorded(*arguments, **options):
        helpers.append(start(*arguments, **options))
        return helpers[-1]

    monkeypatch.setattr(first_run, "is_compiled", lambda kernel: False)
    monkeypatch.setattr(subprocess, "Popen", recorded)
    with pytest.raises(KeyError), first_run.compiling_the_aligner(threads=2):
        raise KeyError
    assert [helper.returncode < 0 for helper in helpers] == [True]
