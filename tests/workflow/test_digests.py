from foldlex.workflow.digests import source_digest

digest = source_digest.__wrapped__


def test_a_digest_follows_imports_and_nothing_else(tmp_path):
    (tmp_path / "kernels").mkdir()
    sources = {
        "stage.py": "def run():\n    from foldlex.methods.near import f\n",
        "kernels/near.py": "from foldlex.methods import (\n    deep,\n)",
        "kernels/deep.py": "from foldlex.stage import run",
        "kernels/other.py": "",
    }
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    before = digest("stage.py", package=tmp_path)
    (tmp_path / "kernels/other.py").write_text("changed = True")
    assert digest("stage.py", package=tmp_path) == before
    (tmp_path / "kernels/deep.py").write_text("changed = True")
    assert digest("stage.py", package=tmp_path) != before
