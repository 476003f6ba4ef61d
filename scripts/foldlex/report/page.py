"""The page, report.html: one file, with its data, scripts and styles inside."""

import base64
import gzip
import json
import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from foldlex.core.errors import InputError
from foldlex.core.types import PathLike
from foldlex.core.wording import counted
from foldlex.io.atomic import atomic_path
from foldlex.io.outputs import check_outputs
from foldlex.report.contents import page_contents
from foldlex.results.run import Results, Run
from foldlex.structures.labels import LabelSource

log = logging.getLogger(__name__)

_FOLDER = Path(__file__).parent


def write_report(
    results: Results,
    output: PathLike,
    *,
    metadata: PathLike | None = None,
    labels: LabelSource | None = None,
    threads: int | None = None,
) -> None:
    """Write the interactive page of a run to `output`, an .html file.

    `results` is a results folder, or a mapping that names each input, as in
    ``{"structures": path, "index": path}``. `metadata` and `labels` default to the run's.
    """
    path = Path(output)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    run = Run.open(results, labels, metadata, threads)
    check_outputs([path], inputs=run.files_read)
    facts, data = page_contents(run)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"thousands": "{:,}".format, "counted": counted}
    packed = {name: _pack(part) for name, part in data.items()}
    page = environment.get_template("page.html").render(facts, packed=packed, inline=_inline)
    with atomic_path(path) as partial:
        partial.write_text(page, "utf-8", "backslashreplace")
    log.info("Wrote %s (%.1f MB)", path, path.stat().st_size / 1e6)


def _inline(name: str) -> Markup:
    """One of our own files, or Plotly's script from its package, which need not be imported."""
    path = _FOLDER / name
    if name == "plotly.min.js":
        spec = find_spec("plotly")
        if spec is None or spec.origin is None:
            raise InputError("the report needs the package plotly; install it")
        path = Path(spec.origin).with_name("package_data") / name
    return Markup(path.read_text("utf-8"))


def _pack(data: Any) -> str:
    """Data as text that holds no markup, for ``static/packing.js`` to read.

    It is base64 of gzip of: the length of a JSON text, that text, and the bytes of its arrays.
    An array is flattened to bytes or to 32-bit numbers. The first bytes of all its numbers come
    first, then all second bytes, and so on, which compresses far better.
    """
    arrays = bytearray()

    def placeholder(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value.dtype in (np.uint8, bool):
            kind = "u1"
        else:
            kind = "f4" if value.dtype.kind == "f" else "i4"
        flat, start = np.ascontiguousarray(value, f"<{kind}").ravel(), len(arrays)
        arrays.extend(flat.view(np.uint8).reshape(-1, flat.itemsize).T.tobytes())
        return {"$array": kind, "start": start, "length": len(flat)}

    text = json.dumps(data, default=placeholder, allow_nan=False, separators=(",", ":")).encode()
    whole = len(text).to_bytes(4, "little") + text + arrays
    return base64.b64encode(gzip.compress(whole, 4, mtime=0)).decode()
