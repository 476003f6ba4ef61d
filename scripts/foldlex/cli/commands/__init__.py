"""One module a stage; each lists its click commands in ``COMMANDS``."""
