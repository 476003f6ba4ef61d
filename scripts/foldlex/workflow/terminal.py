"""Run Snakemake, and show only its progress and what went wrong. Its log keeps the rest."""

import re
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from foldlex.workflow.results import where_to_look

LAST_LINES = 12


@dataclass
class Account:
    """What Snakemake has told of a run."""

    total: int = 0
    ends_in_all: bool = False  # That rule does no work.
    started: int = 0
    failed_logs: dict[str, None] = field(default_factory=dict)
    last: deque[str] = field(default_factory=lambda: deque(maxlen=LAST_LINES))

    def follow(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.last.append(line)
            if found := re.match(r"total +(\d+)$", line):
                self.total = int(found[1])
            elif re.match(r"all +1$", line):
                self.ends_in_all = True
            elif found := re.match(r"(?:local)?rule (\w+):$", line):
                self.started += 1
                if found[1] != "all":
                    print(
                        f"[{self.started}/{self.total - self.ends_in_all}] {found[1]}", flush=True
                    )
            elif found := re.match(r" +log: (.+) \(check log file", line):
                self.failed_logs[found[1]] = None
            elif line.startswith(("Using workflow specific", "Assuming unres", "Building DAG")):
                self.last.clear()  # What came before is a banner.
            elif line.startswith("Error: "):  # Our own, from the Snakefile.
                self.last = deque([line], LAST_LINES)

    def failure(self, folder: Path) -> str:
        """Each failed job's own last words, or else Snakemake's."""
        parts = []
        for log in (folder / name for name in self.failed_logs):
            told = "It left no message; it may have run out of memory."
            with suppress(OSError):
                text = log.read_text(errors="replace")
                text = text[text.rfind("\nError: ") + 1 :]
                told = "\n".join(text.splitlines()[-LAST_LINES:]) or told
            parts.append(f"\nA job failed; its log is {log}\n{told}")
        return "\n".join(parts) or "".join(self.last).strip()


def run_quietly(command: Sequence[str], folder: Path) -> int:
    """The exit status. Jobs write to standard output, so their messages appear as they are."""
    account, stops = Account(), []

    def stop(number: int, _: object) -> None:
        stops.append(number)
        if number != signal.SIGINT:  # A terminal sends that one to Snakemake too.
            process.send_signal(number)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as process:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        account.follow(process.stderr or ())
    if stops:
        print("\nStopped. The same command carries on from here.", file=sys.stderr)
        return 128 + stops[0]
    if process.returncode:
        print(account.failure(folder), file=sys.stderr)
    elif not account.started:
        print(f"Nothing to be done.\n{where_to_look(folder)}")
    return process.returncode
