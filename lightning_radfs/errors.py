"""The error that users can act on."""


class InputError(ValueError):
    """A mistake in a user's files or options. The command prints it as one line."""
