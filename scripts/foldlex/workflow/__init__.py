"""What the Snakefile and its rules call. Parsing them imports no numerical library."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def workflow_root() -> Path:
    """The folder with the Snakefile: inside an installed package, or else the checkout."""
    installed = PACKAGE / "workflow"
    return installed if (installed / "Snakefile").is_file() else PACKAGE.parents[1]
