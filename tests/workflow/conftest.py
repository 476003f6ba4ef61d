from structures.download.server import scope, server  # noqa: F401
