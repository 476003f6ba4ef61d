"""`Plan`, the one object that the rules share: the settings, the paths, and what each job needs.

Making a plan only reads. It does not change Snakemake's config, or any rule of a host workflow.
"""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from snakemake.io import ancient

from foldlex.core.errors import InputError
from foldlex.io.ownership import INDEX_MARKER
from foldlex.search.settings import LARGE_SET, USUAL_EVALUE
from foldlex.sequences.alphabet.settings import DENDROGRAM, SET_FILES
from foldlex.sequences.alphabet.settings import FILES as ALPHABET_FILES
from foldlex.structures.listing import InputFile
from foldlex.structures.manifests import manifest_text
from foldlex.workflow import targets, workflow_root
from foldlex.workflow.config import command_options, load_config, settings_text, typed_text
from foldlex.workflow.deployment import link_package, provide_command, use_job_server
from foldlex.workflow.guard import READING_CACHE, Guard, stop_on_error
from foldlex.workflow.inputs import UserFiles, stamp_of
from foldlex.workflow.resources import Need, Sizes, measure, need_of, refined
from foldlex.workflow.results import (
    BENCHMARK_SUFFIX,
    FAILED_DOWNLOADS,
    INPUTS_FILE,
    LOGS,
    PROVENANCE,
    SETTINGS_FILE,
    WORK,
)
from foldlex.workflow.settings import SECTIONS, SETTINGS, as_list, keys_of, reference_set

# A function of a job's wildcards, as Snakemake takes it for an input or a parameter. Parameters
# are given this way because Snakemake would take braces in plain text for wildcards.
Lazy: TypeAlias = Callable[[Any], Any]

MAX_NAMED_INPUTS = 100  # Snakemake is slow with thousands of inputs; a stamp covers any number.
_SIZES = f"{WORK}/sizes.json"


class Plan:
    """One use of the workflow. ``plan["codebook.window"]`` is the value of a setting."""

    def __init__(self, config: Mapping[str, Any], workflow: Any) -> None:
        self._workflow = workflow
        is_module = not workflow.modifier.is_main_snakefile()
        is_included = not is_module and len(workflow.included_stack) > 1
        if is_included:  # The config is then the host's, with keys of its own.
            ours = {key: value for key, value in config.items() if key in (*SETTINGS, *SECTIONS)}
            config = config.get("foldlex", ours)
        # The name of the default rule, which must not be the name of a host's.
        is_taken = is_included or workflow.is_rule(workflow.modifier.modify_rulename("all"))
        self.default_rule = "foldlex_all" if is_taken else "all"
        self.environment = str(workflow_root() / "envs" / "foldlex.yaml")
        methods = workflow.deployment_settings.deployment_method
        self._uses_conda = any(method.name == "CONDA" for method in methods)
        provide_command(self._uses_conda)
        # A host's own jobs would inherit the server, and a container's cannot use it.
        self._may_fork_jobs = not (is_module or is_included or methods)

        with stop_on_error():
            self.config = load_config(config, typed_text(config, workflow.config_settings))
            self.folder = _results_folder(self["results"])
            _check_not_hidden(reference_set(self.config), self.folder)
            self._user_files = UserFiles(self.config)
            self.sizes = self._sizes()
        self._results = targets.stage_results(self.config, self._reference_is_index)
        # A codebook that is reused where it lies is an input. Snakemake would delete an output.
        codebook, reused = self.result("codebook.parquet"), self["codebook.reuse"]
        is_in_place = reused and Path(reused).resolve() == Path(codebook).resolve()
        self.new_codebook = [] if is_in_place else [codebook]
        self.figures = self.results(targets.figure_files(self._results))
        self.finished_results = [
            *self.results(name for name in self._results if name != "codebook.parquet"),
            *(self.new_codebook if targets.has_structures(self.config) else []),
            *self.figures,
            self.result("report.html"),
        ]
        records = self.results([SETTINGS_FILE, INPUTS_FILE, PROVENANCE])
        self.targets = [*self.finished_results, *records]
        self._guard = Guard(workflow, self.folder, self._user_files, self.targets, self._prepare)

    def __getitem__(self, key: str) -> Any:
        return self.config[key]

    # Paths in the results folder.

    def result(self, name: str) -> str:
        """The path of a result."""
        return str(self.folder / name)

    def results(self, names: Iterable[str]) -> list[str]:
        """The paths of several results."""
        return [self.result(name) for name in names]

    def work(self, name: str) -> str:
        """The path of a file between rules, which users seldom open."""
        return self.result(f"{WORK}/{name}")

    def log(self, job: str) -> str:
        """The path of a job's log."""
        return self.result(f"{LOGS}/{job}.log")

    def benchmark(self, job: str) -> str:
        """The path of Snakemake's record of a job's time and memory."""
        return self.result(f"{LOGS}/{job}{BENCHMARK_SUFFIX}")

    def shard(self, rule: str) -> str:
        """The name of one job of a sharded rule, with the wildcard `part`."""
        return f"{rule}/{{part}}-of-{self._shard_count(rule)}"

    def shards(self, rule: str, suffix: str) -> list[str]:
        """The work files of all the jobs of a sharded rule."""
        parts = range(1, self._shard_count(rule) + 1)
        return [self.work(self.shard(rule).format(part=part) + suffix) for part in parts]

    # The user's files, and the settings, for ``input:`` and ``params:``.

    def inputs(self, *keys: str, needs: Iterable[str] = ()) -> Lazy:
        """The files and folders that these settings name. The rule cannot run without `needs`."""

        def named(wildcards: Any) -> list[str]:
            with stop_on_error():
                self._guard.attach()
                for key in needs:
                    if not self[key]:
                        raise InputError(f"this target needs the setting {key}")
            return self._as_inputs(self._user_files.paths(*keys))

        return named

    def stamp(self, *keys: str) -> Lazy:
        """A digest that changes whenever the files under these settings do, or foldlex does."""
        return lambda wildcards: stamp_of(self._user_files.files(*keys))

    def values(self, *keys: str) -> Lazy:
        """The values of these settings, as a command's arguments."""
        return _constant([value for key in keys for value in as_list(self[key])])

    def options(self, *keys: str, **others: Any) -> Lazy:
        """Settings, whole sections and `others`, as the command-line options of the same names."""
        chosen = [key for name in keys for key in keys_of(name) or [name]]
        values: dict[str, Any] = {}
        for key in chosen:
            name, value = SETTINGS[key].name, self[key]
            values |= {f"no_{name}": not value} if SETTINGS[key].default is True else {name: value}
        return _constant(command_options(values | others))

    # Threads, memory and time.

    def threads(self, rule: str) -> Lazy:
        """The threads that a job of this rule can use."""
        return lambda wildcards: self._need(rule).threads

    def resources(self, rule: str) -> dict[str, Callable[..., int]]:
        """The memory and time that a job of this rule asks for."""
        return {
            "mem_mb": lambda wildcards, threads, attempt: self._need(rule).mem_mb(threads, attempt),
            "runtime": lambda wildcards, threads, attempt: self._need(rule).runtime(
                threads, attempt
            ),
        }

    def is_small(self, rule: str) -> bool:
        """Whether a rule is better run where Snakemake is than sent to a cluster."""
        is_shard = rule in ("count", "score", "score_reference") and self.sizes.shards > 1
        return self.sizes.is_certain and not is_shard and need_of(rule, self.sizes).is_small

    # What single stages need.

    def reading_options(self, *names: str, leave_out: Iterable[str] = (), **others: Any) -> Lazy:
        """The options for these settings of reading, or for all, unless at their defaults."""
        changed = [
            key
            for key in keys_of("read")
            if as_list(self[key]) != as_list(SETTINGS[key].default)
            and (SETTINGS[key].name in names if names else SETTINGS[key].name not in leave_out)
        ]
        return self.options(*changed, **others)

    @property
    def whole_chains(self) -> str:
        """The table of chains before any cutting. Unlike the index, it has the shortest too."""
        return (
            self.work("chains.parquet")
            if self["read.domains"]
            else self.result("structures.parquet")
        )

    @property
    def reading_cache(self) -> str | None:
        """Where an unsharded run keeps what it has read. A sharded one keeps its parts."""
        return None if self.sizes.read_parts else self.result(READING_CACHE)

    def part_manifest(self, wildcards: Any) -> str:
        """The list of the files of one job of `read_part`, which is written as the run starts."""
        return self.shards("read_part", ".manifest")[int(wildcards.part) - 1]

    def part_stamp(self) -> Lazy:
        """As `stamp`, for the files of one job of `read_part`."""
        if not self._workflow.is_main_process:
            return _constant("")  # That job runs in any case, and must not list all the files.
        return lambda wildcards: stamp_of(self._parts()[int(wildcards.part) - 1])

    def other_files_stamp(self) -> Lazy:
        """As `stamp`, for the files among the structures that are not named like one."""
        return lambda wildcards: stamp_of(self._user_files.listing("structures").others)

    @property
    def medoids(self) -> Any:
        """As an input, the codebook that is reused, or else the medoids that the run learns."""
        return self.inputs("codebook.reuse") if self["codebook.reuse"] else self._medoids_path

    def medoids_options(self, **others: Any) -> Lazy:
        """The option that names `medoids`, with `others`."""
        return self.options(medoids=self._medoids_path, **others)

    @property
    def reference_index(self) -> Any:
        """As an input, the reference's index: a named set's, the user's, or one the run makes."""
        if reference_set(self.config):
            return self.work("fetch_reference.done")
        if self._reference_is_index:
            return self.inputs("reference")
        return self.result(targets.REFERENCE_INDEX)

    @property
    def reference_folder(self) -> str:
        """What a command is given for `reference_index`: a folder, or the name of a set."""
        if self._reference_is_index or reference_set(self.config):
            return self["reference"][0]
        return self.result("reference_index")

    def reference_stamp(self) -> Lazy:
        """As `stamp`, for the user's index of the reference. One that the run makes needs none."""
        return self.stamp("reference") if self._reference_is_index else self.stamp()

    def index_folders(self, with_reference: bool = False) -> Lazy:
        """The structures' index, and perhaps the reference's, as a command's arguments."""
        index = self.result("index")
        return _constant([index, self.reference_folder] if with_reference else [index])

    def score_options(self, rule: str) -> Lazy:
        """The options of one of the rules that store pair scores."""
        parts = self._shard_count(rule)
        if rule.endswith("_aligned"):
            return self.options("search.model", parts=parts)
        # A narrow cut starts from the same scores as the default one.
        evalue = self["search.evalue"]
        evalue = evalue if evalue and evalue > USUAL_EVALUE else None
        keys = "search.model", "search.mode", "search.exhaustive"
        if rule == "score" and not self.sizes.is_small:  # A large set's limit saves alignments.
            limits = {"max_hits": self["search.max_hits"], "bounded": True}
            return self.options(*keys, evalue=evalue, parts=parts, **limits)
        return self.options(*keys, evalue=evalue, parts=parts)

    def alignments(self, rule: str) -> list[str]:
        """The sentinels of a scoring rule, or of its aligning twin if the search aligns nothing."""
        if rule == "score" and self.sizes.structures > LARGE_SET:
            return []  # Its scores are of too few pairs, and clustering aligns those that it needs.
        return self.shards(rule if self["search.mode"] == "align" else f"{rule}_aligned", ".done")

    def architectures(self, stem: str) -> list[str]:
        """A clustering's table of architectures, which it has only if chains are cut."""
        return [self.result(stem + targets.ARCHITECTURES)] if self["read.domains"] else []

    def alphabet_files(self, folder: str) -> list[str]:
        """An alphabet's results, other than its picture."""
        return self.results(f"{folder}/{name}" for name in ALPHABET_FILES if name != DENDROGRAM)

    def cut_sets(self, folder: str) -> list[str]:
        """The positives and negatives that are cut from annotated proteins for an alphabet."""
        return self.results(f"{folder}/{name}" for name in SET_FILES)

    def feature_sets(self, wildcards: Any) -> list[str]:
        """The two sets of the alphabet of a feature. The example brings those of one feature."""
        folder = f"alphabet_{wildcards.feature}"
        if targets.alphabet_folders(self.config).get(folder, True):
            return self.cut_sets(folder)
        return self._user_files.paths("positives", "negatives")

    @property
    def skipped_tables(self) -> list[str]:
        """With `unencoded`, the tables of what is in no result, which skipped.parquet joins."""
        others = ("reference_hits.skipped.parquet", "alphabet/left_out.parquet")
        return self._unread + self.results(name for name in others if name in self._results)

    @property
    def own_index(self) -> list[str]:
        """As an input, the index of the run's structures, if it has any."""
        return [self.result(targets.INDEX)] if targets.has_structures(self.config) else []

    def unencoded(self, wildcards: Any = None) -> list[str]:
        """The table in `own_index` of the chains that are too short or disordered to compare."""
        return [self.result("index/skipped.parquet")] if self.own_index else []

    @property
    def own_labels(self) -> list[str]:
        """The setting "labels" if it is about the structures, as it is without a reference."""
        return ["labels"] if self.own_index and not self["reference"] else []

    @property
    def summary_inputs(self) -> list[str]:
        """The tables that the summary is made from, besides `unencoded`."""
        return [path for paths in self._summarised.values() for path in paths]

    def summary_options(self) -> Lazy:
        """``--input NAME=PATH`` for `summary_inputs` and `unencoded`, and the labels."""
        named = self._summarised | {"unencoded": self.unencoded()}
        pairs = [f"{name}={path}" for name, paths in named.items() for path in paths]
        return self.options(*self.own_labels, input=pairs)

    @property
    def report_inputs(self) -> list[str]:
        """The tables and indexes that the page and the figures are made from."""
        indexes = [name for name in self._results if name.endswith(INDEX_MARKER)]
        names = [*targets.reported_tables(self._results), *indexes]
        return self.results(
            name for name in names if self.new_codebook or name != "codebook.parquet"
        )

    @property
    def figure_settings(self) -> list[str]:
        """settings.yaml, if the figures need it. They take only the search model from it."""
        return [self.result(SETTINGS_FILE)] if self["search.model"] else []

    def report_options(self, *keys: str, settings: list[str], **others: Any) -> Lazy:
        """Options as by `options`, and ``--input NAME=PATH`` for `report_inputs` and `settings`."""
        tables = targets.reported_tables(self._results)
        named = {name.removesuffix(".parquet"): self.result(name) for name in tables}
        if targets.has_structures(self.config):
            named["index"] = self.result("index")
            if self["reference"]:
                named["reference_index"] = self.reference_folder
        pairs = [f"{name}={path}" for name, path in named.items()]
        pairs += [f"settings={path}" for path in settings]
        return self.options(*keys, input=pairs, **others)

    def sweep_options(self) -> Lazy:
        """The codebook's settings as the centre of a sweep, and the values to try around it."""
        centre = [key for key in keys_of("codebook") if key != "codebook.reuse"]
        varied = [key for key in keys_of("sweep") if SETTINGS[key].many and key != "sweep.where"]
        vary = [f"{SETTINGS[key].name}={','.join(map(str, self[key]))}" for key in varied]
        return self.options("labels", "sweep.where", "sweep.seeds", "seed", *centre, vary=vary)

    def settings_text(self, wildcards: Any) -> str:
        """The content of settings.yaml."""
        return settings_text(self.config)

    @cached_property
    def _reference_is_index(self) -> bool:
        return len(self["reference"]) == 1 and Path(self["reference"][0], INDEX_MARKER).is_file()

    @property
    def _unread(self) -> list[str]:
        """The tables of the ids and files that gave no chain."""
        failed = [self.result(FAILED_DOWNLOADS)] if self["ids"] else []
        return [*failed, self.work("read.skipped.parquet")] if self.own_index else []

    @property
    def _summarised(self) -> dict[str, list[str]]:
        """The summary's tables, by the names that `JoinedTables` has for them."""
        names = targets.summarised_tables(self._results)
        named = {name: [self.result(f"{name}.parquet")] for name in names}
        if self.own_index:
            named["chains"] = [self.whole_chains] if self["read.domains"] else []
            named["unread"] = self._unread
            named["undivided"] = [self.work("domains.skipped.parquet")]
            named["unprofiled"] = self.shards("count", ".skipped.parquet")
        return named

    @property
    def _medoids_path(self) -> str:
        return self["codebook.reuse"] or self.work("medoids.parquet")

    def _sizes(self) -> Sizes:
        """A cluster's job takes them from the main process, so that both name the same shards."""
        if not self._workflow.is_main_process:
            with suppress(FileNotFoundError):
                return Sizes(*json.loads(Path(self.result(_SIZES)).read_bytes()))
        return measure(self.config, self._user_files)

    def _shard_count(self, rule: str) -> int:
        if rule == "read_part":
            return self.sizes.read_parts
        return self.sizes.search_shards if rule in ("score", "score_aligned") else self.sizes.shards

    def _need(self, rule: str) -> Need:
        """Snakemake asks again when a job is ready, by when the structures have been read."""
        return need_of(rule, refined(self.sizes, Path(self.result("structures.parquet"))))

    def _parts(self) -> list[list[InputFile]]:
        return self._user_files.parts("structures", self.sizes.read_parts)

    def _as_inputs(self, paths: list[str]) -> list[str]:
        """Those of the user's paths that Snakemake should know of, spelt as it needs them."""
        made = self._guard.made_by_host(paths)
        ours = [rule for rule in self._workflow.rules if self._guard.is_ours(rule)]
        given = [
            # The stamp tells of a change. A folder's own time stamp also moves for other reasons.
            ancient(path)
            for path in (paths if len(paths) <= MAX_NAMED_INPUTS else ())
            if path not in made
            and set(path).isdisjoint("{}<>")  # Snakemake would see a wildcard or a variable.
            and not any(rule.is_producer(path) for rule in ours)  # It would make this one again.
        ]
        return [*made.values(), *given]

    def _prepare(self) -> dict[str, str]:
        """Called as a real run starts. Returns the work files to write, by name."""
        if self["example"]:
            print("No input is named, so this is the example.", flush=True)
        if self._uses_conda:
            link_package()
        if self._may_fork_jobs and self.sizes.is_small and self._workflow.local_exec:
            use_job_server()
        notes = {_SIZES: json.dumps(self.sizes)}
        for part, files in enumerate(self._parts(), 1):
            name = self.shard("read_part").format(part=part)
            notes[f"{WORK}/{name}.manifest"] = manifest_text(files)
        return notes


def _constant(value: Any) -> Lazy:
    return lambda wildcards: value


def _check_not_hidden(name: str | None, results: Path) -> None:
    """Jobs are given a set by its name, and would take a path of that name in its place."""
    if name and (os.path.lexists(name) or results.resolve().is_relative_to(Path(name).resolve())):
        raise InputError(
            f"{Path(name).absolute()} would be taken for the reference {name}; use another name "
            "for that folder"
        )


def _results_folder(name: str) -> Path:
    if Path(name).resolve() == Path.cwd():
        return Path()
    if not set(name).isdisjoint("{}"):
        raise InputError("Snakemake cannot write to a results folder with braces in its name")
    return Path(name)
