import importlib
import pkgutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from foldlex.cli import MAIN_COMMANDS, WORKFLOW_STEPS, cli, commands


@pytest.fixture(scope="module")
def page():
    return CliRunner().invoke(cli, ["--help"], terminal_width=78).output


def test_the_tables_name_every_command_that_a_module_defines():
    modules = [
        importlib.import_module(f"{commands.__name__}.{module.name}")
        for module in pkgutil.iter_modules(commands.__path__)
    ]
    assert dict(cli.commands) == {c.name: c for module in modules for c in module.COMMANDS}


def test_run_comes_first_and_each_summary_is_whole_on_one_line(page):
    rows = [line.split(maxsplit=1) for line in page.splitlines()]
    summaries = [
        [name, summary] for group in MAIN_COMMANDS.values() for name, (_, summary) in group.items()
    ]
    assert summaries[0][0] == "run"
    assert [row for row in rows if row in summaries] == summaries
    assert max(map(len, page.splitlines())) <= 80


def test_only_the_workflows_steps_are_left_off_the_page(page):
    assert set(cli.commands) - set(page.replace(",", " ").split()) == set(WORKFLOW_STEPS)
    for name in WORKFLOW_STEPS:
        assert CliRunner().invoke(cli, [name, "--help"]).exit_code == 0


def test_a_misspelt_command_is_a_usage_error():
    result = CliRunner().invoke(cli, ["serch"])
    assert result.exit_code == 2
    assert "No such command 'serch'" in result.output


@pytest.mark.parametrize(("command", "expected"), [([], []), (["download"], ["download"])])
def test_only_the_module_asked_for_is_imported(command, expected):
    script = (
        "import sys; from foldlex.cli import cli; cli(sys.argv[1:], standalone_mode=False);"
        "print(*(m for m in sys.modules if 'cli.commands.' in m or m == 'numpy'), file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *command, "--help"], capture_output=True, text=True
    )
    assert done.stderr.split() == [f"foldlex.cli.commands.{name}" for name in expected]


def test_text_options_say_what_their_value_is():
    text = CliRunner().invoke(cli, ["read", "--help"]).output
    assert "--chains NAMES" in text
    assert "--exclude PATTERN" in text
