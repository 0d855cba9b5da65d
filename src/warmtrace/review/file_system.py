"""Drives and directory listings, for choosing files in the browser."""

import os
import sys
from pathlib import Path
from typing import Any

import psutil

from warmtrace.core.errors import InputError
from warmtrace.footage.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, get_natural_sort_key
from warmtrace.results.formatting import sanitize_text
from warmtrace.telemetry.read import TELEMETRY_SUFFIXES

SUFFIXES_BY_KIND = {
    "directory": set(),
    "footage": {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES},
    "telemetry": set(TELEMETRY_SUFFIXES),
    "terrain": {".tif", ".tiff", ".hgt"},
    "segments": {".json", ".geojson", ".kml", ".kmz", ".gpx"},
    "basemap": {".mbtiles", ".tif", ".tiff"},
}
_MAX_CHILD_COUNT = 1000
# Where Linux and macOS mount removable media. Windows has a mount option instead.
_REMOVABLE_MOUNT_ROOTS = ("/media/", "/run/media/", "/Volumes/")


def list_drives() -> list[dict[str, Any]]:
    """Return removable drives, then the home directory, then Windows' other drive letters."""
    removable: list[dict[str, Any]] = []
    fixed: list[dict[str, Any]] = []
    for partition in psutil.disk_partitions():
        path = partition.mountpoint
        is_removable = (
            "removable" in partition.opts.split(",")
            or path.startswith(_REMOVABLE_MOUNT_ROOTS)
            or os.path.isdir(os.path.join(path, "DCIM"))  # a card reader may claim to be fixed
        )
        if is_removable and os.path.isdir(path):
            removable.append(_describe_drive(Path(path), is_removable=True))
        elif sys.platform == "win32" and partition.fstype:
            fixed.append(_describe_drive(Path(path), is_removable=False))
    return [*removable, _describe_drive(Path.home(), is_removable=False) | {"name": "Home"}, *fixed]


def _describe_drive(path: Path, is_removable: bool) -> dict[str, Any]:
    name = sanitize_text(path.name or str(path))
    return {"name": name, "path": str(path), "is_removable": is_removable}


def list_directory(path: Path, kind: str) -> dict[str, Any]:
    """Return the subdirectories of `path`, then its files of `kind`. A file lists its parent."""
    path = path.expanduser().absolute()
    path = path.parent if path.is_file() else path
    try:
        children = [
            (not is_directory, get_natural_sort_key(Path(child.name)), child)
            for child in path.iterdir()
            if not child.name.startswith(".")
            if (is_directory := child.is_dir()) or child.suffix.lower() in SUFFIXES_BY_KIND[kind]
        ]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    return {
        "path": str(path),
        "parent": str(path.parent) if path.parent != path else None,
        "children": [
            {"name": sanitize_text(child.name), "path": str(child), "is_directory": not is_file}
            for is_file, _, child in sorted(children)[:_MAX_CHILD_COUNT]
        ],
        "omitted_count": max(0, len(children) - _MAX_CHILD_COUNT),
    }
