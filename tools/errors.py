"""The error that every command turns into one line and exit status 2."""


class InputError(ValueError):
    """Bad usage or input. The message names the file or flag, the cause and the remedy."""
