"""What a rule needs to call ``python -m foldlex``."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from foldlex.core.caches import user_cache
from foldlex.workflow.digests import PACKAGE

Param = Callable[[Any], Any]


def use_this_python(deployment: Any) -> None:
    """Make jobs find this interpreter and this package, in an unactivated environment too.

    Under conda they get this package alone, since the libraries beside it would hide conda's.
    """
    for name, folder in (("PATH", Path(sys.executable).parent), ("PYTHONPATH", PACKAGE.parent)):
        os.environ[name] = os.pathsep.join(filter(None, [str(folder), os.getenv(name)]))
    if any(method.name == "CONDA" for method in deployment.deployment_method):
        deployment.conda_not_block_search_path_envvars = True
        os.environ["PYTHONPATH"] = str(_folder_of_this_package_alone())


def _folder_of_this_package_alone() -> Path:
    package = PACKAGE.resolve()
    folder = user_cache() / "foldlex" / hashlib.sha256(bytes(package)).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / "foldlex").symlink_to(package)
    return folder


def literal(value: Any) -> Param:
    """`value` for ``params:``, where Snakemake would take braces in plain text for wildcards."""
    return lambda wildcards: value


def flags(**options: Any) -> Param:
    """Command-line options for ``params:``.

    >>> flags(sample_size=5, exclude=["a", "-b"], matrix=True, all=False, domains=None)(None)
    ['--sample-size=5', '--exclude=a', '--exclude=-b', '--matrix']
    """
    words = []
    for name, values in options.items():
        flag = f"--{name.replace('_', '-')}"
        for value in values if isinstance(values, list) else [values]:
            if value is not None and value is not False:
                words.append(flag if value is True else f"{flag}={value}")
    return literal(words)
