"""Deriving every file of a results directory from its database."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from warmtrace.core.errors import InputError
from warmtrace.export.caltopo import encode_caltopo
from warmtrace.export.cot import encode_data_package
from warmtrace.export.gpx import encode_gpx
from warmtrace.export.kmz import encode_kmz
from warmtrace.export.labels import write_labels
from warmtrace.export.mot import write_tracks
from warmtrace.export.report import render_report
from warmtrace.export.selection import Manifest, Selection, describe_selection
from warmtrace.export.sheet import encode_sheet
from warmtrace.export.tables import encode_csv, encode_geojson
from warmtrace.footage.files import LABELS_DIRECTORY_NAME
from warmtrace.results import coverage
from warmtrace.results.merging.clustering import cluster_tracks
from warmtrace.results.search import Search
from warmtrace.results.segments.statistics import encode_regions
from warmtrace.storage.atomic_write import write_atomically
from warmtrace.storage.database import Database
from warmtrace.storage.skipped_files import read_errors_since


class ExportFormat(NamedTuple):
    suffix: str
    media_type: str
    encode: Callable[[Search, Database, Manifest], bytes]


class Export(NamedTuple):
    file_name: str
    media_type: str
    content: bytes
    manifest: Manifest


FORMATS = {
    "geojson": ExportFormat(
        "geojson", "application/geo+json", lambda search, db, manifest: encode_geojson(manifest)
    ),
    "csv": ExportFormat("csv", "text/csv", lambda search, db, manifest: encode_csv(manifest)),
    "gpx": ExportFormat(
        "gpx", "application/gpx+xml", lambda search, db, manifest: encode_gpx(manifest)
    ),
    "kmz": ExportFormat("kmz", "application/vnd.google-earth.kmz", encode_kmz),
    "caltopo": ExportFormat(
        "caltopo.json",
        "application/json",
        lambda search, db, manifest: encode_caltopo(search, manifest),
    ),
    "cot": ExportFormat(
        "cot.zip",
        "application/zip",
        lambda search, db, manifest: encode_data_package(search, manifest),
    ),
    "sheet": ExportFormat("sheet.html", "text/html", encode_sheet),
}
_DEFAULT_SELECTION = Selection()
_REFRESHED_SELECTIONS = (
    _DEFAULT_SELECTION,
    Selection("confirmed"),
    Selection("likely"),
    Selection(include_weak=True),
)
_REQUIRED_FILE_NAMES = ("people.geojson", "people.csv")


@contextmanager
def open_search(
    directory: str | Path, thread_count: int = 1, allow_read_only: bool = False
) -> Iterator[tuple[Search, Database]]:
    """Yield the current results, with a connection that reads the same snapshot."""
    with Database(directory, allow_read_only=allow_read_only) as db:
        cluster_tracks(db, thread_count)
        with db.read_transaction():
            yield Search.read(db), db


def build_export(
    search: Search, db: Database, export_format: str, selection: Selection = _DEFAULT_SELECTION
) -> Export:
    _, media_type, encode = FORMATS[export_format]
    manifest = describe_selection(search, selection, export_format)
    file_name = _get_file_name(export_format, selection)
    return Export(file_name, media_type, encode(search, db, manifest), manifest)


def write_outputs(directory: str | Path, since: float = 0.0, thread_count: int = 1) -> Search:
    """Write the standard outputs, and refresh the exports that `directory` already holds.

    A file that cannot be replaced, as when a spreadsheet has it open, does not stop the others.
    The result's `errors` are those since the Unix time `since`; the files list all of them.
    """
    with open_search(directory, thread_count) as (search, db):
        failures = []
        for write in _list_writers(search, db):
            try:
                write()
            except OSError as error:
                failures.append(str(error))
        errors = read_errors_since(db, since)
    if failures:
        raise OSError(f"{failures[0]}; all that was found is safe in {db.path}")
    return replace(search, errors=errors)


def export_search(
    directory: str | Path,
    export_format: str,
    output_path: Path | None = None,
    selection: Selection = _DEFAULT_SELECTION,
) -> tuple[Path, Manifest]:
    """Write one of `FORMATS`, by default into `directory`, and return its path and contents."""
    with open_search(directory, allow_read_only=output_path is not None) as (search, db):
        path = output_path or db.directory / _get_file_name(export_format, selection)
        if path.exists() and any(map(path.samefile, db.directory.glob(f"{db.path.name}*"))):
            raise InputError(f"{path}: is the search's database; choose another name")
        if export_format == "cot" and path.suffix.lower() != ".zip":
            raise InputError(f"{path}: TAK imports a data package only if its name ends in .zip")
        export = build_export(search, db, export_format, selection)
    write_atomically(path, export.content)
    return path, export.manifest


def export_labels(directory: str | Path, output_directory: Path | None = None) -> list[Path]:
    """Write the verdicts as training labels, and return the data set directory of each camera."""
    with open_search(directory, allow_read_only=output_directory is not None) as (search, db):
        output_directory = output_directory or db.directory / LABELS_DIRECTORY_NAME
        write_labels(search, db, output_directory)
    return sorted(path.parent for path in output_directory.glob("*/train.json"))


def _list_writers(search: Search, db: Database) -> list[Callable[[], None]]:
    def encode_export(export_format: str, selection: Selection) -> bytes:
        return build_export(search, db, export_format, selection).content

    encoders: dict[str, Callable[[], bytes | Iterator[bytes]]] = {}
    for export_format, selection in product(FORMATS, _REFRESHED_SELECTIONS):
        name = _get_file_name(export_format, selection)
        if name in _REQUIRED_FILE_NAMES or (db.directory / name).exists():
            encoders[name] = partial(encode_export, export_format, selection)
    encoders["run.json"] = lambda: json.dumps(search.summary, indent=1).encode()
    if search.coverage:
        encoders["coverage.geojson"] = partial(coverage.encode_coverage, search.coverage)
    if search.coverage or search.segments:
        encoders["gaps.geojson"] = partial(encode_regions, search.gaps)
    if search.segments:
        encoders["segments.geojson"] = partial(encode_regions, search.segments)
    encoders["report.html"] = partial(render_report, search, db)

    def write_file(name: str) -> None:
        write_atomically(db.directory / name, encoders[name]())

    return [
        *(partial(write_file, name) for name in encoders),
        partial(write_tracks, db, search.people),
    ]


def _get_file_name(export_format: str, selection: Selection) -> str:
    """Each selection has its own name, so that refreshing a file cannot change who is in it."""
    if selection.person_ids is not None:
        ids = sorted(set(selection.person_ids))
        stem = f"person-{ids[0]}" if len(ids) == 1 else "people-selected"
    elif selection.level != "all":
        stem = f"people-{selection.level}"
    else:
        stem = "people-with-weak" if selection.include_weak else "people"
    return f"{stem}.{FORMATS[export_format].suffix}"
