"""Downloads that failed for a passing cause are tried again by the next run."""

from contextlib import suppress
from pathlib import Path

from foldlex.core.errors import InputError
from foldlex.structures.download.fetching import TRANSIENT_CAUSES
from foldlex.workflow.plan import Plan


def retry_sign(plan: Plan, failures: str) -> str:
    """For ``input:``, a file that changes after each run that lists such an id in `failures`."""
    sign, table = Path(plan.work("download.retry")), Path(failures)
    if plan.run:
        earlier = sign.read_text() if sign.exists() else ""
        plan.run.notes[sign] = str(table.stat().st_mtime_ns) if _may_pass(table) else earlier
    return str(sign)


def _may_pass(table: Path) -> bool:
    from foldlex.io.tables import read_parquet

    with suppress(InputError):  # It is not there yet, or the job that reads it will say so.
        return not TRANSIENT_CAUSES.isdisjoint(read_parquet(table, ["cause"])["cause"].to_pylist())
    return False
