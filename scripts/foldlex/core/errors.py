"""The one exception for problems that the user can put right."""


class InputError(ValueError):
    """A file, table or setting cannot be used; the message names the cause."""
