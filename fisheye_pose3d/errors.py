"""The error for input that a user can fix."""


class InputError(ValueError):
    """A bad image, parameter or file. The message is one line and names the cause."""
