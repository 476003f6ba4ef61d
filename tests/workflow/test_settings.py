from dataclasses import asdict

import pytest

from foldlex.core.errors import InputError
from foldlex.lff.settings import DEFAULTS, NEIGHBOURS
from foldlex.workflow.settings import load_settings


def test_the_defaults_are_those_of_the_commands(repository):
    config = load_settings({}, repository)
    assert {**config["codebook"], "seed": config["seed"]} == {**asdict(DEFAULTS), "reuse": None}
    assert config["similarity"]["neighbours"] == NEIGHBOURS


def test_any_input_switches_the_whole_example_off(repository, tmp_path):
    assert load_settings({}, repository)["labels"].startswith(str(repository))
    (tmp_path / "2024").mkdir()
    config = load_settings({"structures": 2024, "relative_to": str(tmp_path)}, repository)
    assert config["structures"] == [str(tmp_path / "2024")]
    assert not config["example"] and str(repository / "resources") not in str(config)


def test_values_from_the_command_line_get_their_types(repository):
    given = {"codebook": {"patterns": "50", "cap": "12.5"}, "similarity": {"matrix": "True"}}
    config = load_settings({**given, "read": {"chains": 1}}, repository)
    assert (config["codebook"]["patterns"], config["codebook"]["cap"]) == (50, 12.5)
    assert config["similarity"]["matrix"] is True and config["read"]["chains"] == ["1"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"structure": "."}, "unknown setting structure; did you mean structures"),
        ({"codebook": {"pattern": 5}}, "codebook.pattern; did you mean patterns"),
        ({"cap": 5}, "belongs in the section codebook"),
        ({"codebook": 5}, "is a section"),
        ({"codebook": {"patterns": "many"}}, "codebook.patterns: 'many' is not of type"),
        ({"codebook": {"window": 1}}, "window must be a whole number from 2"),
        ({"codebook": {"cap": float("nan")}}, "cap must be from"),
        ({"codebook": {"sample_size": 50}}, "sample_size must be a whole number from 200"),
        ({"codebook": {"windows": 50}}, "200 patterns cannot come from 50 windows"),
        ({"codebook": {"method": "pam"}}, "pam takes at most"),
        ({"codebook": {"reuse": __file__, "window": 8}}, "codebook.window cannot apply"),
        ({"similarity": {"metric": "manhattan"}}, "similarity.metric"),
        ({"structures": "no/such/folder"}, "does not exist"),
        ({"structures": ""}, "structures is empty"),
        ({"structures": None}, "structures is empty"),
        ({"labels": "."}, "is not a file"),
        ({"example": False}, "no input is named"),
    ],
)
def test_mistakes_are_named(repository, given, message):
    with pytest.raises(InputError, match=message):
        load_settings(given, repository)
