import pytest
import yaml
from snakemake.cli import parse_config
from snakemake.settings.types import ConfigSettings

from foldlex.core.errors import InputError
from foldlex.workflow.config import load_config, settings_text, typed_text
from foldlex.workflow.settings import listing

ODD_NAMES = ["1.10", "007", "1e3", "1_000", "0x1F", "12:30", "True", "no", "nan", "2024-01-02"]


def as_snakemake_reads(*entries, files=()):
    sources = ConfigSettings(parse_config(entries), files, list(entries))
    return load_config(sources.overwrite_config, typed_text(sources.overwrite_config, sources))


def test_the_listing_is_that_of_the_classes(repository):
    text = (repository / "config/config.yaml").read_text("utf-8")
    assert text == f"{listing()}\n", "run: python -m foldlex.workflow.settings > config/config.yaml"
    assert load_config(yaml.safe_load(text)) == load_config({})


def test_recorded_settings_are_taken_again(repository):
    config = load_config({"structures": ["1.10", "b"], "read": {"chains": "NO"}, "example": False})
    assert load_config(yaml.safe_load(settings_text(config))) == config
    released = as_snakemake_reads(files=[repository / "tests/released/results/settings.yaml"])
    assert released["codebook.patterns"] == 8 and released["ids"] == []


def test_any_input_switches_the_whole_example_off(repository):
    assert load_config({})["labels"].startswith(str(repository))
    config = load_config({"structures": 2024, "relative_to": "/data"})
    assert config["structures"] == ["/data/2024"]
    assert not config["example"] and str(repository / "resources") not in str(config)


def test_values_from_the_command_line_get_their_types():
    config = as_snakemake_reads(
        *("codebook={patterns: 50, cap: 12.5}", "similarity={matrix: True}", "seed=1e3"),
        *("search={max_hits: null}", "structures=[a, b]", "labels=null", "all_against_all=no"),
    )
    assert (config["codebook.patterns"], config["codebook.cap"], config["seed"]) == (50, 12.5, 1000)
    assert config["similarity.matrix"] is True and config["all_against_all"] is False
    assert config["search.max_hits"] is config["labels"] is None and len(config["structures"]) == 2


@pytest.mark.parametrize("name", [*ODD_NAMES, "null", "None", "[a]", "a: b", "it's"])
def test_a_name_on_the_command_line_stays_as_typed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    config = as_snakemake_reads(f"structures={name}", f"results={name}")
    assert (config["structures"], config["results"]) == ([str(tmp_path / name)], name)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_name_in_a_section_or_a_file_stays_as_typed(name, tmp_path):
    sections = f"read: {{chains: [{name}, A]}}", f"topology: {{plot: {name}}}"
    (file := tmp_path / "mine.yaml").write_text("\n".join([f"ids: {name}", *sections]))
    entries = [line.replace(": ", "=", 1) for line in (f"ids: [{name}]", *sections)]
    for config in (as_snakemake_reads(files=[file]), as_snakemake_reads(*entries)):
        assert (config["read.chains"], config["topology.plot"]) == ([name, "A"], name)
        assert config["ids"][0].endswith(f"/{name}")


def test_domains_may_be_found_instead_of_named():
    assert as_snakemake_reads("read={domains: auto}")["read.domains"] == "auto"


def test_a_query_keeps_its_last_quotation_mark():
    query = 'organism_name:"Homo sapiens"'
    assert as_snakemake_reads(f"uniprot_query={query}")["uniprot_query"] == query


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"structure": "."}, "unknown setting structure; did you mean structures"),
        ({"codebook": {"pattern": 5}}, "codebook.pattern; did you mean patterns"),
        ({"cap": 5}, "belongs in the section codebook"),
        ({"codebook": 5}, "is a section"),
        ({"codebook": {"patterns": "many"}}, "codebook.patterns: .* whole number"),
        ({"codebook": {"patterns": True}}, "codebook.patterns: .* whole number"),
        ({"codebook": {"cap": float("nan")}}, "cap must be a number from"),
        ({"codebook": {"windows": 50}}, "200 patterns cannot come from 50 windows"),
        ({"codebook": {"reuse": __file__, "window": 8}}, "codebook.window cannot apply"),
        ({"similarity": {"metric": "manhattan"}}, "similarity.metric"),
        ({"similarity": {"exact": "perhaps"}}, "true or false"),
        ({"structures": 1.1}, "put it in quotes"),  # A host's own value, whose text is lost.
        ({"structures": ""}, "structures is empty"),
        ({"structures": None}, "structures is empty"),
        ({"results": ""}, "needs a value"),
        ({"positives": "a"}, "needs both"),
        ({"labels": "a"}, "name structures too"),
        ({"example": False}, "no input is named"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(InputError, match=message):
        load_config(given)


def test_a_reference_is_a_set_unless_a_path_has_its_name(tmp_path):
    def reference(value):
        config = load_config({"structures": "in", "reference": value, "relative_to": str(tmp_path)})
        assert (
            load_config(yaml.safe_load(settings_text(config)))["reference"] == config["reference"]
        )
        return config["reference"]

    (tmp_path / "cath40").mkdir()
    assert reference("SCOPe40") == ["scope40"]
    assert reference(["cath40", "./scope40"]) == [str(tmp_path / x) for x in ("cath40", "scope40")]
    with pytest.raises(InputError, match="scope40 cannot be joined"):
        reference(["cath40", "scope40"])
