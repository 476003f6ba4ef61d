import pytest
from click.testing import CliRunner

from foldlex.cli import cli
from foldlex.cluster.families import cluster_structures


@pytest.fixture(scope="session")
def clustering(library):
    return cluster_structures(library, threads=1)


@pytest.fixture
def foldlex(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        done = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run
