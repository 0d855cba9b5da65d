"""Turning an exception into a one-line message that names the file."""

from warmtrace.core.errors import InputError


def describe_failure(path: object, error: BaseException) -> str:
    message = " ".join(str(error).split())
    if isinstance(error, InputError):
        return str(error) if str(path) in str(error) else f"{path}: {error}"
    if isinstance(error, OSError):
        return f"{path}: {error.strerror if error.filename == str(path) else message}"
    if isinstance(error, MemoryError):
        return f"{path}: not enough memory; close other programs, or use fewer --threads"
    return f"{path}: unexpected error, please report it: {type(error).__name__}: {message}"
