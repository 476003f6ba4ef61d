"""Write report.html: one file, with its data, scripts and styles inside."""

import logging
import os
from importlib.util import find_spec
from pathlib import Path

import jinja2
from markupsafe import Markup

from foldlex.core.errors import InputError
from foldlex.io.atomic import atomic_path
from foldlex.report.atlas import Atlas
from foldlex.report.contents import contents
from foldlex.report.run import Run
from foldlex.structures.labels import LabelSource

log = logging.getLogger(__name__)

_HERE = Path(__file__).parent


def write_report(
    results: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    metadata: str | os.PathLike[str] | None = None,
    labels: LabelSource | None = None,
    threads: int | None = None,
) -> None:
    """Write the page for a results folder; `metadata` and `labels` are by default its run's."""
    write_page(Run.open(results, threads).naming(labels, metadata), Path(output))


def write_page(run: Run, path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    atlas = Atlas.of(run) if run.has("structures") else None
    if run.metadata and not atlas:
        log.warning("The metadata is not used: it describes structures, and this run has none")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"thousands": "{:,}".format, "counted": _counted}
    page = environment.get_template("page.html").render(contents(run, atlas), inline=_inline)
    with atomic_path(path) as partial:
        partial.write_text(page, "utf-8", "backslashreplace")
    log.info("Wrote %s (%.1f MB)", path, path.stat().st_size / 1e6)


def _counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def _inline(name: str) -> Markup:
    """One of our own files, or Plotly's script from its package, which need not be imported."""
    path = _HERE / name
    if name == "plotly.min.js":
        spec = find_spec("plotly")
        if spec is None or spec.origin is None:
            raise InputError("the report needs the package plotly; install it")
        path = Path(spec.origin).with_name("package_data") / name
    return Markup(path.read_text("utf-8"))
