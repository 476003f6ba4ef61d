from foldlex.workflow.digests import source_digest

digest = source_digest.__wrapped__


def test_a_digest_follows_imports_and_nothing_else(tmp_path):
    (tmp_path / "methods").mkdir()
    sources = {
        "stage.py": "def run():\n    from foldlex.methods.near import f\n",
        "methods/near.py": "from foldlex.methods import (\n    deep,\n)",
        "methods/deep.py": "from foldlex.stage import run",
        "methods/other.py": "",
    }
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    before = digest("stage.py", package=tmp_path)
    (tmp_path / "methods/other.py").write_text("changed = True")
    assert digest("stage.py", package=tmp_path) == before
    (tmp_path / "methods/deep.py").write_text("changed = True")
    assert digest("stage.py", package=tmp_path) != before
