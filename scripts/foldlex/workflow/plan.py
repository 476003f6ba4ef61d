"""One run of the workflow: its settings, the names of its files, and its targets."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from foldlex.core.errors import InputError
from foldlex.structures.listing import InputFile
from foldlex.structures.manifests import manifest_text, split_files
from foldlex.workflow.commands import Param, flags, literal
from foldlex.workflow.reruns import files_of
from foldlex.workflow.resources import Resources
from foldlex.workflow.results import LOGS, WORK
from foldlex.workflow.run import Run
from foldlex.workflow.settings import Config, as_list, load_settings, named_paths
from foldlex.workflow.sizing import Sizes, codebook_megabytes, domains_in, shards_for


@contextmanager
def stop_on_error() -> Iterator[None]:
    """End with one line for a mistake in the settings, where Snakemake would trace the stack."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


class Plan:
    """A key is a setting's name, such as "structures" or "codebook.window"."""

    def __init__(self, config: Config, root: Path, is_main_process: bool = True) -> None:
        """Complete and check `config` in place.

        Cluster jobs are not the main process: they list and write nothing, and have no `run`.
        """
        config.update(load_settings(config, root))
        self.config = config
        self.targets: list[str] = []  # What the default run makes.
        self.skipped: list[str] = []  # The tables that skipped.parquet joins.
        folder = Path(config["relative_to"], Path(config["results"]).expanduser())
        if folder.resolve() == Path.cwd():
            folder = Path()
        if set("{}") & set(str(folder)):
            raise InputError("Snakemake cannot write to a results folder with braces in its name")
        self._folder = folder
        self.run = Run(folder, config, named_paths(config, root)) if is_main_process else None
        sizes_file = Path(self.work("sizes.json"))
        if self.run:
            self.sizes, self.read_parts = self._measure(self.run)
            self.run.notes[sizes_file] = json.dumps([self.sizes, self.read_parts])
        else:
            sizes, self.read_parts = json.loads(sizes_file.read_bytes())
            self.sizes = Sizes(*sizes)
        structures = Path(self.result("structures.parquet"))
        self.resources = Resources(self.sizes, structures, self.has("ids"))

    def setting(self, key: str) -> Any:
        return reduce(getitem, key.split("."), self.config)

    def has(self, key: str) -> bool:
        return bool(self.setting(key))

    @property
    def has_structures(self) -> bool:
        return self.has("structures") or self.has("ids")

    def result(self, name: str) -> str:
        return str(self._folder / name)

    def work(self, name: str) -> str:
        """A table between rules, which users seldom open."""
        return self.result(f"{WORK}/{name}")

    def log(self, rule: str) -> str:
        return self.result(f"{LOGS}/{rule}.log")

    def shard(self, rule: str, shards: int | None = None) -> str:
        """The stem of a name with the wildcard `part`, for `work` or `log`."""
        return f"{rule}/{{part}}-of-{shards or self.sizes.shards}"

    def every_shard(self, pattern: str) -> list[str]:
        return list(map(str, files_of([pattern])))

    def cache(self, name: str) -> str:
        """A work file that is no rule's output, so that it survives a rerun."""
        if self.run:
            self.run.caches.append(Path(self.work(name)))
        return self.work(name)

    def manifest(self, *keys: str) -> str:
        """For ``input:``, a file that changes whenever the files under these settings do.

        Naming them there instead would be slow, miss an older file put in place of a newer one,
        and read braces in their names as wildcards.
        """
        path = self.work(f"{'+'.join(keys)}.manifest")
        if self.run and Path(path) not in self.run.notes:
            files = (file for key in keys for file in self.run.listed.get(key, ()))
            self.run.notes[Path(path)] = manifest_text(files)
        return path

    def other_files(self) -> str:
        """For ``input:``, a list of the files among the structures that are not named like one."""
        path = self.work("other_files.json")
        if self.run:
            self.run.notes[Path(path)] = json.dumps(self.run.ignored.get("structures", []))
        return path

    def paths(self, key: str) -> Param:
        """For ``params:``, the files and folders under a setting."""
        return literal(as_list(self.setting(key)))

    def options(self, *keys: str) -> Param:
        """For ``params:``, settings as the command-line options of the same names."""
        return flags(**{key.rpartition(".")[2]: self.setting(key) for key in keys})

    def prepare(self, workflow: Any) -> list[str]:
        """Call once the stages' rules are defined. Returns the outputs of the rule `all`."""
        if not self.targets:
            raise InputError("nothing can be made from these inputs alone; name structures too")
        workflow.localrules(*self.resources.small_rules(workflow.rules))
        rules = {Path(self.work(f"recipes/{r.name}.json")): r for r in workflow.rules if r.shellcmd}
        has_news = self.run and self.run.prepare(rules)
        for recipe, rule in rules.items():
            rule.set_input(recipe=str(recipe))
        return [str(self.run.sign)] if self.run and has_news else []

    def _measure(self, run: Run) -> tuple[Sizes, list[int]]:
        """The size of the input, and which parts of the reading have any files."""

        def listed(*keys: str) -> list[InputFile]:
            return [file for key in keys for file in run.listed.get(key, ())]

        structures, ids = listed("structures"), listed("ids")
        domains = domains_in(structures)
        domains += sum(2 * Path(file.path).read_bytes().count(b"\n") for file in ids)
        chosen = self.config["shards"]
        shards, search_shards = (chosen, chosen) if chosen else shards_for(domains)
        sequences, annotated = (
            sum(file.size for file in listed(*keys)) / 1e6
            for keys in (["sequences"], ["positives", "negatives", "annotated"])
        )
        annotated += 100 * self.has("uniprot_query")  # It is yet to be downloaded.
        others = (domains_in(listed("reference")), sequences, annotated)
        sizes = Sizes(
            domains, shards, search_shards, *others, *codebook_megabytes(self.config["codebook"])
        )
        parts = []
        manifests = self.every_shard(self.work(f"{self.shard('read_part', shards)}.manifest"))
        for number, files in enumerate(split_files(structures, shards) if shards > 1 else [], 1):
            if files:
                run.notes[Path(manifests[number - 1])] = manifest_text(files)
                parts.append(number)
        return sizes, parts
