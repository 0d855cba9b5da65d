"""Errors that are reported to the user without a traceback."""


class InputError(Exception):
    """Invalid user input. The message is one line that names the input and the cause."""
