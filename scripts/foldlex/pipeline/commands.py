"""What a rule needs to call ``python -m foldlex``."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from foldlex.pipeline import PACKAGE

Param = Callable[[Any], Any]


def use_this_python() -> None:
    """Make jobs find this interpreter and this package, in an unactivated environment too."""
    for name, folder in (("PATH", Path(sys.executable).parent), ("PYTHONPATH", PACKAGE.parent)):
        os.environ[name] = os.pathsep.join(filter(None, [str(folder), os.getenv(name)]))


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
