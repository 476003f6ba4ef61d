"""The release, apart from the package's names so that any module may import it."""

__version__ = "0.1.0"
