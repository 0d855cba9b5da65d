"""Atomic replacement of output files."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` only if the block succeeds."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex[:8]}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            os.replace(temporary_path, path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(f"{path}: could not be written: {error.strerror or error}") from error


def write_atomically(path: Path, content: bytes | Iterator[bytes]) -> None:
    with atomic_path(path) as temporary_path, temporary_path.open("wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)
