"""The versions of foldlex and of the libraries that its results depend on."""

from contextlib import suppress

__version__ = "0.2.0"

LIBRARIES = (
    *("snakemake", "biopython", "gemmi", "matplotlib", "numba"),
    *("numpy", "plotly", "pyarrow", "scipy"),
)


def library_versions() -> dict[str, str]:
    """Those of `LIBRARIES` that are installed. A job's conda environment has no Snakemake."""
    from importlib import metadata  # Slow to import, and every command imports this module.

    versions = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
