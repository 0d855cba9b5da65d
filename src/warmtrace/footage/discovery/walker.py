"""Listing the files under a directory, within limits."""

import os
import re
from itertools import islice
from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.footage.discovery.result import DiscoveryResult
from warmtrace.footage.files import (
    DATABASE_FILE_NAME,
    LABELS_DIRECTORY_NAME,
    LIVE_IMAGE_NAME,
    get_natural_sort_key,
)

MAX_DEPTH = 32
MAX_FILE_COUNT = 200_000
MAX_DIRECTORY_COUNT = 10_000
_SYSTEM_DIRECTORY = re.compile(
    r"__macosx|@eadir|\$recycle\.bin|lost\.dir|lost\+found|system volume information", re.IGNORECASE
)
_OUTPUT_NAME = re.compile(
    rf"{re.escape(DATABASE_FILE_NAME)}.*|{re.escape(LIVE_IMAGE_NAME)}|{LABELS_DIRECTORY_NAME}"
    r"|tracks|people\.(csv|gpx|kmz|cot|.*zip|.*json|.*html)|run\.json|report\.html|.+\.geojson"
)


def list_files(root: Path, result: DiscoveryResult) -> list[Path]:
    """Return the files under `root` in natural order. Those left out are recorded in `result`.

    Raises InputError if `root` does not exist, or has too many files or directories.
    """
    if not root.is_dir():
        if not root.exists():
            raise InputError(f"{root}: no such file or directory")
        return [root]
    file_paths: list[str] = []
    visited: set[str] = set()
    pending = [(str(root), os.path.realpath(root), 0)]
    while pending:
        directory, real_path, depth = pending.pop()
        if real_path in visited:
            result.skip_file(Path(directory), "a link to a folder that is already included")
        elif depth > MAX_DEPTH:
            result.reject_file(Path(directory), f"over the limit of {MAX_DEPTH} nested folders")
        else:
            visited.add(real_path)
            for entry in _list_entries(directory, result):
                if entry.is_symlink() and os.path.isdir(entry.path):
                    pending.insert(0, (entry.path, os.path.realpath(entry.path), depth + 1))
                elif entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, os.path.join(real_path, entry.name), depth + 1))
                else:
                    file_paths.append(entry.path)
        if len(file_paths) > MAX_FILE_COUNT or len(visited) + len(pending) > MAX_DIRECTORY_COUNT:
            raise InputError(
                f"{root}: over the limit of {MAX_FILE_COUNT:,} files or "
                f"{MAX_DIRECTORY_COUNT:,} folders: name a smaller folder"
            )
    return sorted(map(Path, file_paths), key=get_natural_sort_key)


def _list_entries(directory: str, result: DiscoveryResult) -> list[os.DirEntry[str]]:
    """Return the entries of `directory` other than hidden files, system files and outputs."""
    entries = []
    with result.catch_errors(Path(directory)), os.scandir(directory) as iterator:
        entries = list(islice(iterator, MAX_FILE_COUNT + MAX_DIRECTORY_COUNT + 1))
    if len(entries) > MAX_FILE_COUNT:
        return entries  # unfiltered, so that the caller finds the limit exceeded
    result.used_paths.add(Path(directory))
    if any(entry.name == DATABASE_FILE_NAME for entry in entries):
        result.skip_file(Path(directory, DATABASE_FILE_NAME), "search results, with their exports")
        entries = [entry for entry in entries if not _OUTPUT_NAME.fullmatch(entry.name)]
    included = []
    for entry in entries:
        if entry.name.startswith(".") or _SYSTEM_DIRECTORY.fullmatch(entry.name):
            result.skip_file(Path(entry.path), "a hidden or system file")
        else:
            included.append(entry)
    return included
