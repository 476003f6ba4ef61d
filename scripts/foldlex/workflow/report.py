"""What the workflow's rules need to know of the report. It imports no numerical library."""

import hashlib

from foldlex.workflow.digests import PACKAGE
from foldlex.workflow.record import settings_text
from foldlex.workflow.settings import Config


def page_files() -> list[str]:
    """The templates, styles and scripts, within the package."""
    paths = (PACKAGE / "report").rglob("*")
    return [str(p.relative_to(PACKAGE)) for p in paths if p.suffix in (".html", ".css", ".js")]


def settings_digest(config: Config) -> str:
    """The page shows the settings, so it is written again when any of them changes."""
    text = settings_text(config).encode(errors="backslashreplace")
    return hashlib.blake2b(text, digest_size=8).hexdigest()
