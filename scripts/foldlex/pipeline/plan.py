"""One run of the workflow: its settings, the names of its files, and its targets."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml

from foldlex.errors import InputError
from foldlex.pipeline.commands import Param, flags, literal
from foldlex.pipeline.results import ResultsFolder, write_if_different
from foldlex.pipeline.settings import Config, as_list, load_settings, named_paths
from foldlex.structures.listing import list_input_files
from foldlex.version import __version__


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
        """Complete and check `config` in place. Cluster jobs are not the main process."""
        config.update(load_settings(config, root))
        self.config = config
        self.targets: list[str] = []  # What the default run makes.
        self.skipped: list[str] = []  # The tables that skipped.parquet joins.
        self._inputs = list(named_paths(config, root))
        self._is_main_process = is_main_process
        self._manifests: dict[Path, tuple[str, ...]] = {}
        self._outputs: list[Path] = []
        folder = Path(config["relative_to"], Path(config["results"]).expanduser())
        if folder.resolve() == Path.cwd():
            folder = Path()
        if set("{}") & set(str(folder)):
            raise InputError("Snakemake cannot write to a results folder with braces in its name")
        self._folder = ResultsFolder(folder)

    def setting(self, key: str) -> Any:
        return reduce(getitem, key.split("."), self.config)

    def has(self, key: str) -> bool:
        return bool(self.setting(key))

    @property
    def has_structures(self) -> bool:
        return self.has("structures") or self.has("ids")

    def result(self, name: str) -> str:
        return str(self._folder.path / name)

    def work(self, name: str) -> str:
        """A table between rules, which users seldom open."""
        return self.result(f"work/{name}")

    def log(self, rule: str) -> str:
        return self.result(f"logs/{rule}.log")

    def manifest(self, *keys: str) -> str:
        """For ``input:``, a file that changes whenever the files under these settings do.

        Naming them there instead would be slow, miss an older file put in place of a newer one,
        and read braces in their names as wildcards.
        """
        path = self.work(f"{'+'.join(keys)}.manifest")
        self._manifests[Path(path)] = keys
        return path

    def paths(self, key: str) -> Param:
        """For ``params:``, the files and folders under a setting."""
        return literal(as_list(self.setting(key)))

    def options(self, *keys: str) -> Param:
        """For ``params:``, settings as the command-line options of the same names."""
        return flags(**{key.rpartition(".")[2]: self.setting(key) for key in keys})

    def prepare(self, rules: Iterable[Any], dry_run: bool) -> None:
        """Once every rule is defined: see that no user's file is lost, and list the inputs."""
        if not self.targets:
            raise InputError("nothing can be made from these inputs alone; name structures too")
        if not self._is_main_process:
            return
        files = [file for rule in rules for file in (*rule.output, *rule.log)]
        self._outputs = [Path(file) for file in files if "{" not in file]
        self._folder.claim([*self._outputs, self._settings_file], self._inputs)
        if not self.has("example") and not dry_run:
            self._folder.clear_example(self._inputs)
        for path, keys in self._manifests.items():
            listed = [list_input_files(as_list(self.setting(key))) for key in keys]
            rows = [(file.path, file.size, file.mtime_ns) for files in listed for file in files]
            write_if_different(path, json.dumps(rows))

    def start(self) -> None:
        if self.has("example"):
            self._folder.note_example(self._outputs)
            print("No input is named, so this is the example.", file=sys.stderr)

    def finish(self) -> None:
        """Record the settings in a form that --configfile takes."""
        places = ("example", "results", "relative_to")
        settings = {key: value for key, value in self.config.items() if key not in places}
        text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
        write_if_different(self._settings_file, f"# foldlex {__version__}\n{text}")
        print(f"The results are in {self._folder.path.resolve()}", file=sys.stderr)

    @property
    def _settings_file(self) -> Path:
        return Path(self.result("settings.yaml"))
