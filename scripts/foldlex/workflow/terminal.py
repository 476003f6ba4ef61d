"""A logger plugin for Snakemake that shows only the start of each job, and what went wrong."""

import sys
from contextlib import suppress
from logging import ERROR, LogRecord
from pathlib import Path

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

MAX_SHOWN_LINES = 12  # Of the end of a failed job's log.


class LogHandler(LogHandlerBase):
    """Counts the jobs off as they start, and prints the errors last, when Snakemake closes it."""

    writes_to_stream = True
    writes_to_file = False
    has_filter = True
    has_formatter = True
    needs_rulegraph = False
    is_silent = False  # Set once the user has interrupted the run.

    def __post_init__(self) -> None:
        self._total = self._started = 0
        self._failed_logs: dict[Path, None] = {}
        self._errors: list[str] = []

    def emit(self, record: LogRecord) -> None:
        """Take note of one of Snakemake's events."""
        fields = vars(record)
        event = fields.get("event")
        if event == LogEvent.RUN_INFO:
            self._total = fields["stats"]["total"] - fields["stats"].get("all", 0)
        elif event == LogEvent.JOB_INFO and fields["rule_name"] != "all":
            self._started += 1
            print(f"[{self._started}/{self._total}] {fields['rule_name']}", flush=True)
        elif event == LogEvent.JOB_ERROR:
            self._failed_logs |= {Path(log).absolute(): None for log in fields["log"]}
        elif record.levelno >= ERROR:
            self._errors.append(record.getMessage())

    def close(self) -> None:
        """Print each failed job's own last words, or else Snakemake's."""
        failures = [
            f"\nA job failed; its log is {log}\n{_last_words(log)}" for log in self._failed_logs
        ]
        if (messages := failures or self._errors) and not self.is_silent:
            print("\n".join(messages), file=sys.stderr)
        self._failed_logs, self._errors = {}, []
        super().close()


def _last_words(log: Path) -> str:
    text = ""
    with suppress(OSError):
        text = log.read_text(errors="replace")
    lines = text[text.rfind("\nError: ") + 1 :].splitlines()[-MAX_SHOWN_LINES:]
    return "\n".join(lines) or "It left no message; it may have run out of memory."
